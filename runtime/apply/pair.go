package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

// pair finds each item's live object, and the leftovers: members that no item names.
// With fresh set, it asks the server and not the watches.
func (p *pass) pair(ctx context.Context, fresh bool) error {
	resources, err := p.resources(ctx)
	if err != nil {
		return err
	}
	for _, resource := range resources {
		objects, err := p.view.Labelled(ctx, resource, p.set, fresh)
		if err != nil {
			return err
		}
		inherited, err := p.inherit(ctx, resource)
		if err != nil {
			return err
		}
		for _, packed := range append(objects, inherited...) {
			switch it := p.named[packed.ID(resource)]; {
			case it == nil:
				p.addLeftover(resource, packed.Open())
			case it.placed() && it.resource == resource:
				if err := p.match(it, packed); err != nil {
					return err
				}
			}
		}
	}
	p.memory.Retain(func(id ID) bool { return p.named[id] != nil })
	if !hasNamesakes(resources) {
		return nil
	}
	return p.checkAliases()
}

// resources returns those in which the set has, or is to have, members.
func (p *pass) resources(ctx context.Context) ([]*object.Resource, error) {
	resources := make([]*object.Resource, 0, len(p.ledger.record.Kinds))
	for _, it := range p.items {
		if it.placed() && !it.undefined && !slices.Contains(resources, it.resource) {
			resources = append(resources, it.resource)
		}
	}
	for _, kind := range p.ledger.record.Kinds {
		if slices.ContainsFunc(p.items, func(it *item) bool { return it.isOf(kind) }) {
			continue
		}
		resource, err := p.view.Resource(ctx, kind.WithVersion(""))
		if err != nil {
			return nil, err
		}
		if resource != nil {
			resources = append(resources, resource)
		}
	}
	return resources, nil
}

func (p *pass) match(it *item, packed *live.Snapshot) error {
	it.packed = packed
	if it.seen, it.current = p.memory.Unmoved(it.outline, packed); it.current {
		return nil
	}
	if err := p.open(it); err != nil {
		return err
	}
	if it.outline.Controlled && plan.KeptByOthers(it.outline, it.live, p.manager.Name) {
		policy := *it.outline.Policy
		policy.Keep = true
		if err := p.seal(it, nil, policy); err != nil {
			return err
		}
	}
	if object.Annotation(it.live, object.MemberAnnotation) == object.Annotation(it.desired.Content, object.MemberAnnotation) {
		it.seen = p.memory.See(it.resource, it.live)
		it.current = it.applied() && !object.Terminating(it.live) && p.memory.Check(it.desired, it.live).Current()
	}
	return nil
}

// addLeftover takes a labelled object that no item names, unless it is a mere copy.
func (p *pass) addLeftover(resource *object.Resource, live *unstructured.Unstructured) {
	if !p.set.Proves(live) {
		return
	}
	id, policy := object.IDOf(live), plan.StoredPolicy(live)
	it := &item{Outcome: Outcome{ID: id, Action: Waiting}, resource: resource, rank: plan.RankOf(id.GroupKind(), &policy), live: live}
	p.memory.See(resource, live)
	p.leftovers, p.named[id] = append(p.leftovers, it), it
}
