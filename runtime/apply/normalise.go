package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

var identical same.Test

// normalise turns the user's objects into sorted items. It reports every bad one, before any write.
func (p *pass) normalise(ctx context.Context, objects []client.Object) error {
	if inherited := object.Heritable(p.owner.GetAnnotations()); !maps.Equal(inherited, p.memory.Inherited) {
		p.memory.Inherited, p.memory.Inputs = inherited, nil
	}
	items := make([]item, len(objects))
	p.items, p.named = make([]*item, 0, len(objects)), make(map[ID]*item, len(objects))
	var errs []error
	for i, obj := range objects {
		if isNil(obj) {
			continue
		}
		kind, err := p.kindOf(obj)
		if err != nil {
			errs = append(errs, permanent{err})
			continue
		}
		it := &items[i]
		it.ID = ID{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: cmp.Or(obj.GetName(), obj.GetGenerateName())}
		it.Action = Waiting
		it.Err = p.admit(ctx, it, obj, kind, objects)
		names := len(p.named)
		if p.named[it.ID] = it; it.Err == nil && len(p.named) == names {
			it.Err = permanent{errors.New("it is in the set twice")}
		}
		if it.Err != nil {
			it.Action = Refused
		}
		p.items = append(p.items, it)
	}
	p.rememberInputs()
	slices.SortStableFunc(p.items, func(a, b *item) int { return a.rank.Compare(b.rank) })
	if len(errs) == 0 && slices.ContainsFunc(p.items, failed) {
		return errReported
	}
	return join(errs...)
}

// admit fills in it from obj. Converting an object costs far more than comparing it,
// so the last pass's work is used again if the object is the same.
func (p *pass) admit(ctx context.Context, it *item, obj client.Object, kind schema.GroupVersionKind, all []client.Object) (err error) {
	if it.input = p.memory.Inputs[it.ID]; it.input == nil || !identical.Equal(it.input.Given, obj) {
		if it.input, err = p.convert(it.ID, obj, kind); err != nil {
			return permanent{err}
		}
		p.newInputs = true
	}
	it.Hook, it.rank = it.input.Policy.Hook, plan.RankOf(kind.GroupKind(), it.input.Policy)
	if err := p.locate(ctx, it, kind, it.input.Policy, all); err != nil || it.resource.Empty() {
		return err
	}
	if last := it.input.Desired; last == nil || last.Resource != it.resource {
		input := *it.input
		if input.Desired, err = p.complete(input.Content.DeepCopy(), input.Policy, it.resource); err != nil {
			return permanent{err}
		}
		input.Desired.Typed, it.input, p.newInputs = isTyped(obj), &input, true
	}
	it.ID, it.desired = it.input.Desired.ID, it.input.Desired
	return nil
}

func (p *pass) rememberInputs() {
	if !p.newInputs && len(p.memory.Inputs) == len(p.items) {
		return
	}
	p.memory.Inputs = make(map[ID]*live.Input, len(p.items))
	for _, it := range p.items {
		if it.input != nil {
			p.memory.Inputs[it.input.ID] = it.input
		}
	}
}

func (p *pass) convert(id ID, obj client.Object, kind schema.GroupVersionKind) (input *live.Input, err error) {
	input = &live.Input{ID: id}
	if isTyped(obj) {
		input.Given = obj.DeepCopyObject()
	} else if input.Given, err = object.Untyped(obj); err != nil { // DeepCopy panics on a plain int.
		return nil, err
	}
	if input.Content, input.Policy, err = object.Normalise(obj, kind, p.memory.Inherited); err != nil {
		return nil, err
	}
	return input, nil
}

// locate finds the item's resource. It leaves that empty for an item that cannot be in the cluster.
func (p *pass) locate(ctx context.Context, it *item, kind schema.GroupVersionKind, policy object.Policy, all []client.Object) (err error) {
	var served bool
	switch {
	case policy.Skipped():
		if it.is(Skipped, "it is marked Skip"); policy.Hook != Skip {
			it.Message = fmt.Sprintf("%s hooks are never applied", policy.Hook)
		}
		if slices.Contains(p.ledger.record.Kinds, kind.GroupKind()) {
			it.resource, _, err = p.view.Resource(ctx, kind.GroupKind().WithVersion(""))
		}
		return err
	case policy.Optional:
		it.resource, served, err = p.view.OptionalResource(ctx, kind, p.set.Owner.ID)
	default:
		it.resource, served, err = p.view.Resource(ctx, kind)
	}
	if served || err != nil {
		return err
	}
	if it.resource, it.undefined = p.definedIn(all, kind); it.undefined {
		return nil
	}
	if policy.Optional {
		it.is(Skipped, "its kind is not served")
		return nil
	}
	return fmt.Errorf("%w: install its definition, or mark the object with apply.Optional", notServed(kind))
}

// complete gives normalised content its place, its marks and its digest.
func (p *pass) complete(content *unstructured.Unstructured, policy object.Policy, resource object.Resource) (*object.Desired, error) {
	if err := p.place(content, policy, resource); err != nil {
		return nil, err
	}
	desired := &object.Desired{
		ID: object.IDOf(content), Resource: resource, Policy: policy, Content: content,
		Owner: p.set.Owner.UID, Delegated: p.updaters[resource.GroupKind()] != nil,
	}
	if desired.ID == p.set.Owner.ID {
		return nil, errors.New("it is the owner itself")
	}
	if err := merge.ForApply(content); err != nil {
		return nil, err
	}
	if err := p.set.Mark(content, plan.Kept(content, policy)); err != nil {
		return nil, err
	}
	desired.Controlled, desired.Proof = member.Controlled(content, desired.Owner), object.Annotation(content, object.MemberAnnotation)
	plan.NoteAdded(content)
	plan.WithholdTTL(desired)
	return desired, desired.Seal()
}

func (p *pass) place(obj *unstructured.Unstructured, policy object.Policy, resource object.Resource) error {
	if obj.GetName() == "" {
		if policy.Hook == "" {
			return errors.New("only a hook may have a generateName and no name")
		}
		obj.SetName(plan.HookName(p.set, obj.GetGenerateName(), policy))
	}
	obj.SetGenerateName("")
	if problems := content.IsPathSegmentName(obj.GetName()); len(problems) > 0 {
		return errors.New("its name " + strings.Join(problems, " and "))
	}
	namespace := ""
	if resource.Namespaced {
		if namespace = cmp.Or(obj.GetNamespace(), p.set.Owner.Namespace); namespace == "" {
			return errors.New("it needs a namespace, since its owner has none")
		}
	}
	if !p.view.Covers(namespace) {
		return fmt.Errorf("its namespace %q is not in Options.Namespaces", namespace)
	}
	obj.SetNamespace(namespace)
	return nil
}
