package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
)

// A pruner removes the members that are no longer desired.
type pruner struct {
	*runner
	cascade ownership.Cascade
	// unsaved are the members that are released because the owner's PreDelete hooks could not run.
	unsaved sets.Set[object.ID]
	// unfinished is set if a later pass has more to remove.
	unfinished *bool
}

func (p *Pass) pruner(steps *runner, cascade ownership.Cascade) pruner {
	return pruner{runner: steps, cascade: cascade, unfinished: &p.unfinished}
}

// prune removes the candidates, and then from the record what the set no longer has.
func (p pruner) prune(ctx context.Context) error {
	if err := p.remove(ctx, p.members.candidates); err != nil {
		return err
	}
	if p.owner == ownerAlive && p.inventory.Contested(time.Now()) {
		return nil
	}
	if err := p.dropUnusedRuns(ctx); err != nil {
		return err
	}
	return p.dropUnusedKinds(ctx)
}

// remove goes through candidates in reverse order. A wave starts when the one after it is gone.
func (p pruner) remove(ctx context.Context, candidates []*item) error {
	slices.SortFunc(candidates, func(a, b *item) int {
		return cmp.Or(b.rank.Compare(a.rank), a.entry.ID.Compare(b.entry.ID))
	})
	next := once(func(it *item, live *unstructured.Unstructured) decide.Step {
		removal := decide.Removal{
			OwnerGoes: p.owner == ownerConfirmed, Cascade: p.cascade, Unsaved: p.unsaved.Has(it.entry.ID),
		}
		return decide.Prune(p.memory.Set, it.snapshot.UID, live, removal)
	})
	for wave := range groups(candidates, decide.Rank.SameWave) {
		if !p.removeWave(ctx, wave, next) {
			break
		}
	}
	isLeft := func(it *item) bool { return it.progress == decide.Pending || it.progress == decide.Failed }
	if slices.ContainsFunc(candidates, isLeft) {
		*p.unfinished = true
	}
	return cmp.Or(ctx.Err(), p.abandonRecreations(ctx))
}

// removeWave removes one wave, tier by tier, and reports whether all its objects are gone.
func (p pruner) removeWave(ctx context.Context, wave []*item, next decider) (gone bool) {
	for tier := range groups(wave, sameTier) {
		p.each(ctx, tier, next)
		if strongestHold(tier) == decide.HoldNextTier {
			return false
		}
	}
	return !slices.ContainsFunc(wave, (*item).exists)
}

// dropUnusedRuns drops from the record the runs of objects that have left the set.
func (p pruner) dropUnusedRuns(ctx context.Context) error {
	if len(p.members.desired) == 0 {
		p.inventory.Record.Progress = record.Progress{} // The next pass installs the set anew.
		p.inventory.Record.Queued = nil
	}
	for key := range p.inventory.Record.Runs {
		if it := p.members.byID[record.ObjectOf(key)]; it != nil && it.mayRun() {
			continue
		}
		if err := p.confirmOwner(ctx, p.observed); err != nil {
			return err
		}
		delete(p.inventory.Record.Runs, key)
	}
	return nil
}

// dropUnusedKinds drops a kind from the record once the server confirms that it has no member left.
func (p pruner) dropUnusedKinds(ctx context.Context) error {
	stored := &p.inventory.Record
	for i, kind := range slices.Backward(stored.Kinds) {
		if p.members.uses(kind) {
			continue
		}
		found, err := p.hasMember(ctx, kind)
		if err != nil {
			return err
		}
		if found {
			continue
		}
		if err := p.confirmOwner(ctx, p.observed); err != nil {
			return err
		}
		stored.Kinds = slices.Delete(stored.Kinds, i, i+1)
	}
	return nil
}

func (p pruner) hasMember(ctx context.Context, kind schema.GroupKind) (bool, error) {
	served, err := p.engine.target.Kinds.Resource(ctx, kind.WithVersion(""))
	if served == nil {
		return false, err
	}
	set := &p.memory.Set
	isOwners := func(namespace string) bool { return namespace == set.Owner.Namespace }
	objects, err := p.engine.target.Labelled(ctx, target.Query{Resource: served, Set: set, Fresh: true, Uses: isOwners})
	for _, snapshot := range objects {
		if live, err := snapshot.Decode(); err != nil || set.Proves(live) {
			return true, err
		}
	}
	return false, err
}
