package engine

import (
	"context"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
)

// discoveryLag is how long to give discovery to catch up with an established definition.
const discoveryLag = 250 * time.Millisecond

// waves writes the desired objects in order.
type waves struct {
	steps *runner
	runs  *runs
}

// write writes each wave that may start, and then the SyncFail hooks if they are called
// for. It reports whether nothing holds up pruning.
func (w waves) write(ctx context.Context) (written bool) {
	all := w.steps.members.desired
	ordinary := len(all)
	for ordinary > 0 && all[ordinary-1].rank.In(object.SyncFail) {
		ordinary--
	}
	written = w.inOrder(ctx, all[:ordinary])
	if onFailure := all[ordinary:]; len(onFailure) > 0 {
		w.runs.afterFailure(all[:ordinary], onFailure)
		w.inOrder(ctx, onFailure)
	}
	w.steps.members.dropDuplicates()
	return written
}

func (w waves) inOrder(ctx context.Context, items []*item) (written bool) {
	hold, done := decide.HoldNothing, 0
	for wave := range groups(items, decide.Rank.SameWave) {
		if hold, done = w.writeWave(ctx, wave), done+len(wave); hold >= decide.HoldNextWave {
			break
		}
	}
	if hold < decide.HoldPruning && done == len(items) {
		return true
	}
	for _, it := range items {
		if it.progress == decide.Pending && it.outcome.Message == "" {
			it.outcome.Message = "its turn has not come"
		}
	}
	return false
}

func (w waves) writeWave(ctx context.Context, wave []*item) (hold decide.Hold) {
	for tier := range groups(wave, sameTier) {
		var busy []*item
		for _, it := range tier {
			if it.progress != decide.Skipped && !w.settle(it) {
				busy = append(busy, it)
			}
		}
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

// settle finishes an item that needs no step, as all do in an idle pass.
func (w waves) settle(it *item) bool {
	switch recreating := it.work != nil && it.work.carryOver != nil; {
	case it.entry.Served == desired.ServedSoon:
		it.conclude(decide.Pending, report.Waiting, "its definition is not established yet")
		w.awaitDiscovery(it)
		return true
	case it.entry.Summary.RunsOnce() && w.runs.settle(it):
	case it.entry.Policy.Hook == "" && it.upToDate && !recreating:
	default:
		return false
	}
	if it.conclude(decide.Done, report.Unchanged, ""); it.upToDate {
		it.setHealth(it.seen.Health)
	}
	return true
}

// awaitDiscovery covers the moment between a definition's last event and its kind being served.
func (w waves) awaitDiscovery(it *item) {
	definition := w.steps.members.byID[object.ID{Group: object.CRD.Group, Kind: object.CRD.Kind, Name: it.resource.GroupResource().String()}]
	if definition != nil && definition.health == health.Healthy {
		w.steps.wakeAfter(discoveryLag)
	}
}
