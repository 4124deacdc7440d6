package engine

import (
	"context"
	"slices"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

// discoveryLag is how long to give discovery to catch up with an established definition.
const discoveryLag = 250 * time.Millisecond

// waves writes the desired objects in order.
type waves struct {
	members *members
	steps   *runner
	runs    *runs
	reloads *reloads
	pacing  *pacing
}

func (p *Pass) newWaves(steps *runner, hooks *runs) waves {
	inputs := &reloads{engine: p.engine, memory: p.memory, members: &p.members, effects: p.effects}
	pace := &pacing{runner: steps, reloads: inputs, dryRun: p.mode != Write}
	return waves{members: &p.members, steps: steps, runs: hooks, reloads: inputs, pacing: pace}
}

// write writes each wave that may start, and then the SyncFail hooks if they are called
// for. It reports whether nothing holds up pruning.
func (w waves) write(ctx context.Context) (written bool) {
	all := w.members.desired
	ordinary := len(all)
	for ordinary > 0 && all[ordinary-1].rank.In(object.SyncFail) {
		ordinary--
	}
	if written = w.inOrder(ctx, all[:ordinary]) < decide.HoldPruning && w.pacing.state != RolloutQueued; written {
		w.runs.finishInstall()
	}
	if onFailure := all[ordinary:]; len(onFailure) > 0 {
		w.runs.afterFailure(all[:ordinary], onFailure)
		w.inOrder(ctx, onFailure)
	}
	w.members.dropDuplicates()
	w.reloads.finish()
	return written
}

// inOrder writes waves for as long as each lets the next start, and returns what they hold up.
func (w waves) inOrder(ctx context.Context, items []*item) (hold decide.Hold) {
	var previous decide.Rank
	for wave := range groups(items, decide.Rank.SameWave) {
		mustWait := func(it *item) bool { return !decide.MayStart(hold, previous, it.rank, it.entry.Policy) }
		if slices.ContainsFunc(wave, mustWait) {
			hold = decide.HoldPruning
			break
		}
		hold, previous = w.writeWave(ctx, wave), wave[0].rank
	}
	if hold < decide.HoldPruning {
		return hold
	}
	for _, it := range items {
		if !it.reached {
			it.outcome.Message = "its turn has not come"
		}
	}
	return hold
}

func (w waves) writeWave(ctx context.Context, wave []*item) (hold decide.Hold) {
	for tier := range groups(wave, sameTier) {
		var busy []*item
		for _, it := range tier {
			if it.progress == decide.Skipped {
				continue
			}
			if settled, err := w.settle(ctx, it); err != nil {
				it.refuse(err)
			} else if !settled {
				busy = append(busy, it)
			}
		}
		busy = w.recordEarlierPhases(ctx, busy)
		w.steps.each(ctx, busy, func(_ *item, o decide.Object) decide.Step { return decide.Next(o) })
		for _, it := range tier {
			if it.run != nil {
				w.runs.note(it)
			}
		}
		if hold = max(hold, strongestHold(tier)); hold == decide.HoldNextTier {
			break
		}
	}
	return hold
}

// recordEarlierPhases saves the record before a hook's run replaces the object that shows
// the result of its run in an earlier phase. It returns the items that may go on.
func (w waves) recordEarlierPhases(ctx context.Context, busy []*item) []*item {
	return slices.DeleteFunc(busy, func(it *item) bool {
		if len(it.otherRuns) == 0 {
			return false
		}
		err := w.steps.inventory.Save(ctx, false)
		if err != nil {
			it.refuse(err)
		}
		return err != nil
	})
}

// settle finishes an item that needs no step, as all do in an idle pass.
func (w waves) settle(ctx context.Context, it *item) (bool, error) {
	if it.reloads() {
		if err := w.reloads.refresh(ctx, it); err != nil {
			return false, err
		}
	}
	switch recreating := it.work != nil && it.work.carryOver != nil; {
	case it.entry.Served == desired.ServedSoon:
		it.conclude(decide.Pending, report.Waiting, "its definition is not established yet")
		w.awaitDiscovery(it)
	case it.entry.Summary.RunsOnce() && w.runs.settle(it):
	case it.phase == "" && it.upToDate && !recreating:
		it.conclude(decide.Done, report.Unchanged, "")
		it.setHealth(it.seen.Health)
	default:
		return w.pacing.holdsBack(it)
	}
	return true, nil
}

// awaitDiscovery covers the moment between a definition's last event and its kind being served.
func (w waves) awaitDiscovery(it *item) {
	definition := w.members.byID[object.ID{Group: object.CRD.Group, Kind: object.CRD.Kind, Name: it.resource.GroupResource().String()}]
	if definition != nil && definition.seen != nil && definition.seen.Health.State == health.Healthy {
		w.steps.effects.wakeAfter(tracker.KindServed, discoveryLag)
	}
}
