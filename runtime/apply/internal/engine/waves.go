package engine

import (
	"context"
	"slices"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// discoveryLag is how long to give discovery to catch up with an established definition.
const discoveryLag = 250 * time.Millisecond

// waves writes the desired objects in order.
type waves struct {
	members *members
	steps   *runner
	runs    *runs
	reloads *reloads
	pacer   *pacer
}

func (p *Pass) newWaves(steps *runner, hooks *runs) waves {
	inputs := &reloads{
		engine: p.engine, memory: p.memory, members: &p.members, effects: p.effects, record: &p.inventory.Record,
	}
	pace := &pacer{
		engine: p.engine, memory: p.memory, inventory: &p.inventory, members: &p.members, effects: p.effects,
		places: p.places,
	}
	return waves{members: &p.members, steps: steps, runs: hooks, reloads: inputs, pacer: pace}
}

// write writes each wave that may start, and reports whether nothing holds up pruning.
func (w waves) write(ctx context.Context) (written bool) {
	ordinary, _ := w.members.splitAtFailureHooks()
	return w.finish(ctx, w.inOrder(ctx, ordinary))
}

// finish follows the ordinary waves, which have ended with hold. It repairs what they did not
// reach, and runs the SyncFail hooks if they are called for.
func (w waves) finish(ctx context.Context, hold decide.Hold) (written bool) {
	ordinary, onFailure := w.members.splitAtFailureHooks()
	written = hold < decide.HoldPruning && w.pacer.state != RolloutQueued
	if written {
		w.runs.finishInstall()
	}
	w.repairHeld(ctx, ordinary)
	if len(onFailure) > 0 {
		w.runs.afterFailure(ordinary, onFailure)
		w.inOrder(ctx, onFailure)
	}
	w.members.dropDuplicates()
	w.reloads.finish()
	return written
}

// inOrder writes waves for as long as each lets the next start, and returns what they hold up.
func (w waves) inOrder(ctx context.Context, items []*item) (hold decide.Hold) {
	defer explainWait(items)
	var previous decide.Rank
	for wave := range groups(items, decide.Rank.SameWave) {
		if !mayStart(hold, previous, wave) {
			return decide.HoldPruning
		}
		hold, previous = w.writeWave(ctx, wave), wave[0].rank
	}
	return hold
}

// mayStart reports whether wave may start while the previous wave has this hold.
func mayStart(hold decide.Hold, previous decide.Rank, wave []*item) bool {
	mustWait := func(it *item) bool { return !decide.MayStart(hold, previous, it.rank, it.entry.Policy) }
	return !slices.ContainsFunc(wave, mustWait)
}

// explainWait says of each item that has not had its turn why it waits.
func explainWait(items []*item) {
	for _, it := range items {
		if !it.reached {
			it.outcome.Message = "its turn has not come"
		}
	}
}

func (w waves) writeWave(ctx context.Context, wave []*item) (hold decide.Hold) {
	for tier := range groups(wave, sameTier) {
		w.writeTier(ctx, tier)
		hold = max(hold, strongestHold(tier))
		if hold == decide.HoldNextTier {
			break
		}
	}
	return hold
}

func (w waves) writeTier(ctx context.Context, tier []*item) {
	var busy []*item
	for _, it := range tier {
		if it.progress == decide.Skipped {
			continue
		}
		settled, err := w.settle(ctx, it)
		if err != nil {
			it.refuse(err)
		} else if !settled {
			busy = append(busy, it)
		}
	}
	w.steps.each(ctx, w.recordEarlierPhases(ctx, busy), converge)
	for _, it := range tier {
		if it.run != nil {
			w.runs.note(it)
		}
		claimSizer{w.steps}.follow(ctx, it)
	}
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
	case it.entry.Summary.RunsOnce() && w.runs.settle(w.steps.memory.Set, it):
	case it.phase == "" && it.upToDate && !recreating:
		it.conclude(decide.Done, report.Unchanged, "")
		it.setHealth(it.seen.Health)
	default:
		return w.pacer.holdsBack(it)
	}
	return true, nil
}

// awaitDiscovery covers the moment between a definition's last event and its kind being served.
func (w waves) awaitDiscovery(it *item) {
	definition := w.members.byID[definitionOf(it.resource)]
	if definition != nil && definition.seenHealthy() {
		w.steps.effects.wakeAfter(tracker.KindServed, discoveryLag)
	}
}

// definitionOf returns the ID that the CustomResourceDefinition of a resource would have.
func definitionOf(of *discovery.Resource) object.ID {
	return object.ID{Group: object.CRD.Group, Kind: object.CRD.Kind, Name: of.GroupResource().String()}
}
