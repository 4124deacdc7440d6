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

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// normalise turns the user's objects into sorted items. It reports every bad one, before any write.
func (p *pass) normalise(ctx context.Context, objects []client.Object) error {
	if inherited := object.Heritable(p.owner.GetAnnotations()); !maps.Equal(inherited, p.memory.Inherited) {
		p.memory.Inherited, p.memory.Outlines = inherited, nil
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
		it.Action, it.given = Waiting, obj
		it.Err = p.admit(ctx, it, kind, objects)
		names := len(p.named)
		if p.named[it.ID] = it; it.Err == nil && len(p.named) == names {
			it.Err = permanent{errors.New("it is in the set twice")}
		}
		if it.Err != nil {
			it.Action = Refused
		}
		p.items = append(p.items, it)
	}
	p.rememberOutlines()
	slices.SortStableFunc(p.items, func(a, b *item) int { return a.rank.Compare(b.rank) })
	if len(errs) == 0 && slices.ContainsFunc(p.items, failed) {
		return errReported
	}
	return join(errs...)
}

// admit fills in it from the given object. Converting that costs far more than hashing
// it, so the last pass's work is used again if the object is the same.
func (p *pass) admit(ctx context.Context, it *item, kind schema.GroupVersionKind, all []client.Object) (err error) {
	var content *unstructured.Unstructured
	it.sum = same.Hash(it.given)
	if it.outline = p.memory.Outlines[it.sum]; it.outline == nil {
		var policy object.Policy
		if content, policy, err = object.Normalise(it.given, kind, p.memory.Inherited); err != nil {
			return permanent{err}
		}
		it.outline, p.newOutlines = &object.Outline{Policy: policy.Shared()}, true
	}
	policy := it.outline.Policy
	it.Hook, it.rank = policy.Hook, plan.RankOf(kind.GroupKind(), policy)
	if err := p.locate(ctx, it, kind, all); err != nil || it.resource == nil {
		return err
	}
	if it.outline.Resource != it.resource {
		if err := p.complete(it, content, *policy); err != nil {
			return permanent{err}
		}
		p.newOutlines = true
	}
	it.ID = it.outline.ID
	return nil
}

func (p *pass) rememberOutlines() {
	if !p.newOutlines && len(p.memory.Outlines) == len(p.items) {
		return
	}
	p.memory.Outlines = make(map[same.Sum]*object.Outline, len(p.items))
	for _, it := range p.items {
		if it.outline != nil {
			p.memory.Outlines[it.sum] = it.outline
		}
	}
}

// locate finds the item's resource. It leaves that nil for an item that cannot be in the cluster.
func (p *pass) locate(ctx context.Context, it *item, kind schema.GroupVersionKind, all []client.Object) (err error) {
	policy := it.outline.Policy
	switch {
	case policy.Skipped():
		if it.is(Skipped, "it is marked Skip"); policy.Hook != Skip {
			it.Message = fmt.Sprintf("%s hooks are never applied", policy.Hook)
		}
		if slices.Contains(p.ledger.record.Kinds, kind.GroupKind()) {
			it.resource, err = p.view.Resource(ctx, kind.GroupKind().WithVersion(""))
		}
		return err
	case policy.Optional:
		it.resource, err = p.view.OptionalResource(ctx, kind, p.set.Owner.ID)
	default:
		it.resource, err = p.view.Resource(ctx, kind)
	}
	if it.resource != nil || err != nil {
		return err
	}
	switch it.resource = p.definedIn(all, kind); {
	case it.resource != nil:
		it.undefined = true
	case policy.Optional:
		it.is(Skipped, "its kind is not served")
	default:
		return fmt.Errorf("%w: install its definition, or mark the object with apply.Optional", notServed(kind))
	}
	return nil
}

// complete makes the item's desired object: its normal form with a place, marks and
// a digest. content is that form, or nil if the caller does not have it.
func (p *pass) complete(it *item, content *unstructured.Unstructured, policy object.Policy) (err error) {
	if content == nil {
		kind, _ := p.kindOf(it.given) // It has been admitted.
		if content, _, err = object.Normalise(it.given, kind, p.memory.Inherited); err != nil {
			return err
		}
	}
	if err := p.place(content, policy, it.resource); err != nil {
		return err
	}
	kind := it.resource.GroupKind()
	outline := &object.Outline{
		ID: object.IDOf(content), Resource: it.resource, Policy: policy.Shared(), Owner: p.set.Owner.UID,
		Kept: plan.Kept(content, policy), Delegated: p.updaters[kind] != nil, Typed: isTyped(it.given),
	}
	if outline.ID == p.set.Owner.ID {
		return errors.New("it is the owner itself")
	}
	if err := merge.ForApply(content); err != nil {
		return err
	}
	if err := p.set.Mark(content, outline.Kept); err != nil {
		return err
	}
	outline.Controlled = member.Controlled(content, outline.Owner)
	plan.NoteAdded(content)
	plan.WithholdTTL(outline, content)
	if it.desired, err = outline.Seal(content, p.view.DesiredPacker(kind)); err == nil {
		it.outline = outline
	}
	return err
}

func (p *pass) place(obj *unstructured.Unstructured, policy object.Policy, resource *object.Resource) error {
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
