package engine

import (
	"context"
	"slices"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/inventory"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

// A Rollout is how a set stands among the paced rollouts. Package apply documents each.
type Rollout string

// The states of a rollout.
const (
	RolloutStarting Rollout = "Starting"
	RolloutQueued   Rollout = "Queued"
	RolloutUnderWay Rollout = "UnderWay"
)

// A pacer takes and frees a set's place among the paced rollouts, and holds back what must wait for a place.
// It gathers the facts for package decide, and carries out the answer. The zero pacer holds nothing back.
type pacer struct {
	engine    *Engine
	memory    *tracker.Memory
	inventory *inventory.Inventory
	members   *members
	effects   effects
	places    places

	restarts []restart
	need     decide.Need
	state    Rollout
	// input is the input that causes the restarts, or zero.
	input object.ID
}

// begin takes a place for restarts if they need one and one is free. It comes before every other write.
func (p *pacer) begin(ctx context.Context, restarts []restart) error {
	p.restarts = restarts
	if marked := p.markedWorkloads(); len(marked) > 0 {
		mark, _ := marked[0].mark()
		p.state, p.memory.InRolloutQueue = RolloutUnderWay, true
		p.places.reserve(mark.Place.Cause)
	}
	facts := make([]decide.Restart, len(restarts))
	var due []*item
	for i, r := range restarts {
		facts[i] = r.Restart
		if r.Due() {
			due = append(due, r.workload)
		}
	}
	p.need, p.input = decide.NeedOf(facts)
	switch p.need {
	case decide.NeedsNothing:
		p.inventory.SetQueued(nil, time.Now())
		return nil
	case decide.NeedsHealth:
		p.queue()
		return nil
	}
	return p.takePlace(ctx, due)
}

func (p *pacer) takePlace(ctx context.Context, workloads []*item) error {
	p.memory.InRolloutQueue = true
	cause, granted, err := p.places.take(ctx, decide.CauseOf(p.input))
	if !granted {
		p.queue()
		return err
	}
	if p.state == "" {
		p.state = RolloutStarting
	}
	if err := p.places.mark(ctx, workloads, cause); err != nil {
		return err
	}
	p.inventory.SetQueued(nil, time.Now())
	return nil
}

// queue notes the waiting workloads in the record, so that they still wait after a restart, whatever their health.
func (p *pacer) queue() {
	keys := make([]string, len(p.restarts))
	for i, r := range p.restarts {
		keys[i] = r.workload.entry.ID.Key()
	}
	p.state = RolloutQueued
	p.inventory.SetQueued(keys, time.Now())
}

func (p *pacer) markedWorkloads() (marked []*item) {
	for it := range p.members.workloads {
		if _, isMarked := it.mark(); isMarked {
			marked = append(marked, it)
		}
	}
	return marked
}

// holdsBack reports whether an item has to wait for the set's place, and if so concludes it. Repairs go on.
func (p *pacer) holdsBack(it *item) (bool, error) {
	const queued = "its owner's rollout is queued"
	switch {
	case p.state != RolloutQueued:
		return p.putsOff(it), nil
	case it.phase != "" && it.run.State != "": // A hook that has started is followed to its end.
		return false, nil
	case it.phase != "":
		it.conclude(decide.Pending, report.Waiting, queued)
		return true, nil
	}
	isNew, err := p.engine.hasNewContent(p.members, it)
	if isNew || p.partOfRestart(it) {
		it.conclude(decide.Skipped, report.Waiting, queued)
		return true, err
	}
	return false, err
}

// partOfRestart reports whether an item that may look like a repair is in fact part of a restart.
func (p *pacer) partOfRestart(it *item) bool {
	return slices.ContainsFunc(p.restarts, func(r restart) bool {
		if it.snapshot == nil { // It may be the successor of a workload that is to be pruned.
			return r.workload.isCandidate() && decide.IsPaced(it.entry.ID.GroupKind())
		}
		return slices.Contains(r.inputs, it)
	})
}

// putsOff leaves a restart to the next pass if its turn has come although it took no
// place, because the pass itself has made the earlier waves healthy.
func (p *pacer) putsOff(it *item) bool {
	if !slices.ContainsFunc(p.restarts, func(r restart) bool { return r.workload == it && !r.Due() }) {
		return false
	}
	it.conclude(decide.Pending, report.Waiting, "its owner has yet to ask for a place among the rollouts")
	p.effects.wakeAfter(tracker.Unfinished, 0)
	return true
}

// beforePruning reports whether the candidates may go. It first passes the place of a workload that
// is to be pruned on to the workloads that replace it.
func (p *pacer) beforePruning(ctx context.Context) (mayPrune bool, err error) {
	if p.state == RolloutQueued || slices.ContainsFunc(p.members.candidates, p.putsOff) {
		return false, nil
	}
	for _, leaving := range p.members.candidates {
		if mark, marked := leaving.mark(); marked {
			if err := p.places.mark(ctx, p.successorsOf(leaving), mark.Place.Cause); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

func (p *pacer) successorsOf(leaving *item) (successors []*item) {
	for it := range p.members.workloads {
		if it.isCandidate() || !it.exists() || it.seenHealthy() || p.members.open(it) != nil {
			continue
		}
		if decide.Succeeds(p.memory.Set.Manager, it.work.live, leaving.work.live) {
			successors = append(successors, it)
		}
	}
	return successors
}

// end frees the set's place once its pods have restarted and are available.
// stale are the workloads that will reload in the next pass.
func (p *pacer) end(ctx context.Context, stale []*item) error {
	p.forgetForecasts()
	marked := p.markedWorkloads()
	if slices.ContainsFunc(marked, (*item).isVanishing) { // Only the reservation outlasts a recreation.
		return nil
	}
	unfinished := func(it *item) bool { return p.isRolling(it) || slices.Contains(stale, it) }
	if len(marked) > 0 && !slices.ContainsFunc(marked, unfinished) {
		if err := p.places.unmark(ctx, marked); err != nil {
			return err
		}
		if p.state != RolloutQueued {
			p.state = ""
		}
	}
	if p.memory.InRolloutQueue {
		p.memory.InRolloutQueue = p.state == RolloutQueued && p.need == decide.NeedsPlace
		p.places.release(p.memory.InRolloutQueue)
	}
	return nil
}

// forgetForecasts keeps the forecasts for as long as any of their changes waits, be it for a place, a hook or a
// wave. Otherwise each pass of a waiting set would repeat the dry runs.
func (p *pacer) forgetForecasts() {
	for id := range p.memory.Forecasts {
		if it := p.members.byID[id]; it != nil && !it.upToDate && it.progress != decide.Done {
			return
		}
	}
	if len(p.restarts) == 0 {
		p.memory.Forecasts = nil
	}
}

// isRolling reports whether a marked workload still needs its owner's place.
func (p *pacer) isRolling(it *item) bool {
	if it.isCandidate() {
		return it.exists() && it.seen.Health.State != health.Terminating
	}
	mark, _ := it.mark()
	if p.engine.config.Pacing.RollingOut(mark.Pods, it.seenHealthy()) {
		return true
	}
	// A queued set waits with its next change, for another cause than the one that it has a place for.
	restarts := slices.ContainsFunc(p.restarts, func(r restart) bool { return r.workload == it })
	return p.state != RolloutQueued && (restarts && it.progress != decide.Done || !it.seen.UpToDate)
}
