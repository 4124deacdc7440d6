package engine

import (
	"cmp"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/invalid"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

const updates = decide.Applied | decide.Delegated | decide.Marked

// conclude gives the item its progress and its outcome.
func (e *execution) conclude() {
	it := e.item
	switch {
	case e.cutShort:
		it.conclude(decide.Pending, report.Waiting, "the pass was cut short")
		return
	case e.work == nil: // It could not even be decoded.
		it.refuse(e.err)
		return
	}
	progress, action, message := e.outcome()
	it.conclude(progress, action, message)
	if action == report.Skipped { // The live object is no longer the set's.
		e.work.live = nil
	}
	if e.sentAny(updates|decide.Created) && e.before != nil && e.work.live != nil && action != report.Created {
		it.outcome.Changes = drift.Diff(e.before, e.work.live)
		_, it.outcome.ChangedBy = drift.Blame(e.undone)
		it.outcome.RestartsPods = e.restartsPods()
	}
	if carry := e.object.CarryOver; carry != nil && e.before == nil && e.sentAny(decide.Created) && e.work.live != nil {
		it.outcome.RestartsPods = e.engine.config.Pacing.RestartsStrandedPods(*carry, e.work.live)
	}
	if e.settled() && it.run != nil && e.last.Run.ID != "" {
		it.run = &e.last.Run
	}
	it.contested = e.last.Contested

	it.setHealth(e.absorb())
	if e.err != nil {
		it.fail(e.err)
	}
}

// absorb brings what is known of the live object up to date with the steps, and returns its health.
func (e *execution) absorb() health.Report {
	it := e.item
	if e.cutShort || e.work == nil {
		return health.Report{}
	}
	var state health.Report
	if e.work.live != nil && e.last.Kind != decide.Refuse && (e.err == nil || e.sent != 0) {
		state = e.engine.config.Health.Of(e.work.live)
	}
	if e.sent != 0 {
		it.written, it.upToDate = true, false // upToDate was about the object as it was observed.
	}
	e.scheduleRetry()
	e.err = cmp.Or(e.err, e.remember(state, e.settled()))
	switch {
	case e.err == nil:
	case refusal.Permanent(it.entry.ID.GroupKind(), e.err):
		e.err = terminal.Mark(e.err)
	case refusal.OfContent(e.err):
		e.err = invalid.Mark(e.err)
	}
	return state
}

// restartsPods reports whether the steps have replaced running pods. The pods of a hook do not count.
func (e *execution) restartsPods() bool {
	return e.item.phase == "" && e.before != nil && e.work.live != nil &&
		e.engine.config.Pacing.RestartsPods(e.before, e.work.live, e.sentAny(decide.Deleted))
}

// settled reports whether the object needs no more steps.
func (e *execution) settled() bool { return !e.cutShort && e.err == nil && e.last.Kind == decide.None }

// scheduleRetry wakes the owner if the last step waits for something that no watch will report.
func (e *execution) scheduleRetry() {
	switch {
	case e.last.RetryAfter == 0:
	case e.last.Contested:
		e.effects.wakeAfter(tracker.PauseOver, e.last.RetryAfter)
	default:
		e.effects.wakeAfter(tracker.Poll, e.last.RetryAfter)
	}
}

// outcome names what the steps amount to.
func (e *execution) outcome() (decide.Progress, report.Action, string) {
	progress := decide.Done
	if e.last.Kind == decide.Wait && !e.last.Contested {
		progress = decide.Pending
	}
	switch recreated := e.recreating || e.object.CarryOver != nil; {
	case e.sentAny(decide.Released):
		return progress, report.Released, e.released
	case e.sentAny(decide.Created) && recreated:
		return progress, report.Recreated, ""
	case e.sentAny(decide.Created):
		return progress, report.Created, ""
	case e.sentAny(decide.Deleted) && recreated && e.err == nil:
		return progress, report.Recreated, "the old object has yet to go"
	case e.sentAny(decide.Deleted):
		return progress, report.Deleted, ""
	case e.sentAny(updates):
		return progress, report.Updated, ""
	case e.err != nil:
		return decide.Failed, report.Refused, ""
	case e.last.Contested && (e.work.live == nil || e.item.run != nil): // What comes after it would miss it.
		return decide.Pending, report.Contested, e.last.Reason
	case e.last.Contested:
		return progress, report.Contested, e.last.Reason
	case e.last.Kind == decide.Wait:
		return progress, report.Waiting, e.last.Reason
	case e.last.Reason != "":
		return decide.Skipped, report.Skipped, e.last.Reason
	}
	return progress, report.Unchanged, ""
}

// remember notes the state in which the steps left the object. settled says that it needs no more of them.
func (e *execution) remember(state health.Report, settled bool) error {
	it, want, live := e.item, e.work.want, e.work.live
	switch {
	case live == nil && want == nil: // It has left the set, and is no evidence should it return.
		it.remember(nil)
		return nil
	case live == nil && it.seen != nil && e.sentAny(decide.Deleted):
		gone := *it.seen
		gone.Gone, gone.ByUs, gone.Rivalry = true, true, e.rivalry()
		it.remember(&gone)
		return nil
	case live == nil || state.State == "" || !e.memory.Set.Proves(live):
		return nil
	}
	snapshot, err := e.engine.target.Snapshot(it.resource, live)
	if err != nil {
		return err
	}
	seen := it.seen.Then(it.resource, snapshot, state)
	seen.Rivalry = e.rivalry()
	settled = settled && want != nil && !object.Terminating(live)
	switch {
	case settled && e.object.History.Did(updates|decide.Created):
		seen.Baseline, err = e.engine.checker.Accept(want, live, seen.Baseline)
		seen.UpToDate = err == nil
	case settled && e.object.Verdict.UpToDate():
		seen.Baseline, err = e.engine.checker.Confirm(want, seen.Baseline)
		seen.UpToDate = err == nil
	}
	it.remember(seen)
	return err
}

// rivalry returns the item's rivalry, with what the steps add to it.
func (e *execution) rivalry() *tracker.Rivalry {
	var last *tracker.Rivalry
	if e.item.seen != nil {
		last = e.item.seen.Rivalry
	}
	started := e.sentAny(decide.Created) && e.item.entry.Policy.Hook != ""
	if e.repaired == nil && !started {
		return last
	}
	next := *cmp.Or(last, &tracker.Rivalry{})
	if e.repaired != nil {
		next.Backoff = next.Backoff.Repaired(*e.repaired, time.Now())
	}
	if started {
		next.StartedRun = e.object.Run.ID
	}
	return &next
}
