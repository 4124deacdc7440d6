package apply

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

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
		for _, live := range append(objects, inherited...) {
			id := resource.IDOf(live)
			if it := p.named[id]; it == nil && p.set.Proves(live) {
				p.named[id] = p.addLeftover(resource, id, live)
			} else if it != nil && it.desired != nil && it.resource == resource {
				if err := p.match(it, live); err != nil {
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
func (p *pass) resources(ctx context.Context) ([]object.Resource, error) {
	resources := make([]object.Resource, 0, len(p.ledger.record.Kinds))
	for _, it := range p.items {
		if it.desired != nil && !it.undefined && !slices.Contains(resources, it.resource) {
			resources = append(resources, it.resource)
		}
	}
	for _, kind := range p.ledger.record.Kinds {
		if slices.ContainsFunc(p.items, func(it *item) bool { return it.resource.GroupKind() == kind }) {
			continue
		}
		resource, served, err := p.view.Resource(ctx, kind.WithVersion(""))
		if err != nil {
			return nil, err
		}
		if served {
			resources = append(resources, resource)
		}
	}
	return resources, nil
}

func (p *pass) match(it *item, live *unstructured.Unstructured) error {
	it.live = live
	if it.seen, it.current = p.memory.Unmoved(it.desired, live); it.current {
		return nil
	}
	if it.desired.Controlled && plan.KeptByOthers(it.desired, live, p.manager.Name) {
		policy := it.input.Policy
		policy.Keep = true
		kept, err := p.complete(it.input.Content.DeepCopy(), policy, it.resource)
		if err != nil {
			return err
		}
		kept.Typed, it.desired = it.desired.Typed, kept
	}
	if object.Annotation(live, object.MemberAnnotation) == it.desired.Proof {
		it.seen = p.memory.See(it.resource, it.ID, live)
		it.current = it.Hook == "" && it.applied() && !object.Terminating(live) && p.memory.Check(it.desired, live).Current()
	}
	return nil
}

func (p *pass) addLeftover(resource object.Resource, id ID, live *unstructured.Unstructured) *item {
	policy := plan.StoredPolicy(live)
	it := &item{Outcome: Outcome{ID: id, Action: Waiting}, resource: resource, rank: plan.RankOf(id.GroupKind(), policy), live: live}
	p.memory.See(resource, id, live)
	p.leftovers = append(p.leftovers, it)
	return it
}

// hasNamesakes reports whether two groups have a kind of one name, as all that serve one stored object do.
func hasNamesakes(resources []object.Resource) bool {
	return slices.ContainsFunc(resources, func(a object.Resource) bool {
		return slices.ContainsFunc(resources, func(b object.Resource) bool { return a.Kind == b.Kind && a.Group != b.Group })
	})
}

// checkAliases finds a stored object that the set names under two groups.
func (p *pass) checkAliases() error {
	paired := make(map[types.UID]*item, len(p.items))
	for _, it := range p.items {
		if it.live == nil {
			continue
		}
		if first := paired[it.live.GetUID()]; first != nil {
			it.Action, it.Err = Refused, permanent{errors.New("it is in the set twice, also as " + first.ID.Key())}
			return errReported
		}
		paired[it.live.GetUID()] = it
	}
	return nil
}

// dropAliases removes the leftovers that are desired objects seen under another group.
func (p *pass) dropAliases() {
	if len(p.leftovers) == 0 {
		return
	}
	desired := make(map[types.UID]bool, len(p.items))
	for _, it := range p.items {
		if it.live != nil {
			desired[it.live.GetUID()] = true
		}
	}
	p.leftovers = slices.DeleteFunc(p.leftovers, func(it *item) bool {
		alias := desired[it.live.GetUID()]
		if alias {
			p.memory.Forget(it.ID)
		}
		return alias
	})
}
