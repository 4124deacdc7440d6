package engine

import (
	"context"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// repairHeld repairs the objects whose turn has not come, and that have no change waiting for it.
// A hook that fails, or a wave that stays unhealthy, holds back what is new and nothing else.
func (w waves) repairHeld(ctx context.Context, items []*item) {
	var damaged []*item
	for _, it := range items {
		if it.reached || it.upToDate || !it.entry.Applied() || it.entry.Summary.RunsOnce() {
			continue
		}
		needsRepair, err := w.needsOnlyRepair(ctx, it)
		if err != nil {
			it.refuse(err)
		} else if needsRepair {
			damaged = append(damaged, it)
		}
	}
	for tier := range groups(damaged, sameTier) {
		w.steps.each(ctx, tier, converge)
	}
}

func (w waves) needsOnlyRepair(ctx context.Context, it *item) (bool, error) {
	if it.entry.Served != desired.ServedNow || it.seen == nil || it.work != nil && it.work.carryOver != nil {
		return false, nil
	}
	if it.snapshot != nil {
		isNew, err := w.steps.engine.hasNewContent(w.members, it)
		return !isNew && !w.pacer.partOfRestart(it), err
	}
	// Only memory tells a deleted object from a new one. Creating a Job or Pod would run it before its turn.
	applied, kind := it.seen.Baseline.Desired.Base(), it.entry.ID.GroupKind()
	wasUpToDate := applied != nil && applied.Fingerprint == it.entry.Summary.Fingerprint && !it.seen.ByUs
	if !wasUpToDate || kind == object.Job || kind == object.Pod {
		return false, nil
	}
	if it.reloads() {
		return true, w.reloads.refresh(ctx, it)
	}
	return true, nil
}

// converge is the decider for a desired object.
func converge(_ *item, o decide.Object) decide.Step { return decide.Next(o) }
