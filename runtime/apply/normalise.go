package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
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
		if err := p.seal(it, content, *policy); err != nil {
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
