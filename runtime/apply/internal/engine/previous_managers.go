package engine

import (
	"context"
	"fmt"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// takeOverPredecessors takes over what the set applied under earlier names of its manager, and returns those objects.
func (p *Pass) takeOverPredecessors(ctx context.Context, o observer, kinds []*discovery.Resource) ([]listing, error) {
	var inherited []listing
	for _, old := range p.inventory.Predecessors {
		theirs, err := o.list(ctx, kinds, &old, true)
		if err != nil {
			return nil, err
		}
		if err := p.engine.takeOver(ctx, p.executor, p.memory.Set, old, theirs); err != nil {
			return nil, err
		}
		inherited = append(inherited, theirs...)
	}
	return inherited, nil
}

// takeOver makes the members of old, which is the set under an earlier name of its manager,
// the set's. It replaces the listed objects by what they have become. The record of old is
// removed later, so a take-over that is cut short is finished by the next pass.
func (e *Engine) takeOver(
	ctx context.Context, executor target.Executor, set, old ownership.Set, listings []listing,
) error {
	for i, found := range listings {
		listings[i].objects = nil
		for _, snapshot := range found.objects {
			live, err := snapshot.Decode()
			if err != nil {
				return err
			}
			if !old.Proves(live) {
				continue
			}
			relabel := ownership.Patch{Metadata: set.Relabel(live), Manager: set.Manager.Name}
			ours, err := executor.Patch(ctx, found.resource, live, relabel)
			if err == nil {
				snapshot, err = e.target.Snapshot(found.resource, ours)
			}
			if err != nil {
				return fmt.Errorf("%s: take it over from %s: %w", object.IDOf(live), old.Manager.Name, err)
			}
			listings[i].objects = append(listings[i].objects, snapshot)
		}
	}
	return nil
}
