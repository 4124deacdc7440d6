package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/conflict"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// An execution is one item's way through its steps.
type execution struct {
	*runner
	item *item
	// work is the item's, or a copy of it in a rehearsal.
	work      *work
	next      decider
	tierBegan time.Time
	// read is when the live object was last read.
	read time.Time

	object decide.Object
	trace
}

// A trace is what an execution has done, over all its attempts.
type trace struct {
	sent decide.Write
	// before is the live object before the first write, or nil.
	before *unstructured.Unstructured
	// last is the final step, and released the reason of a release.
	last     decide.Step
	released string
	// repaired is the conflict that a write undid, and undone the drifts that it had.
	repaired   *decide.Conflict
	undone     []drift.Drift
	recreating bool
	// cutShort says that no step was taken, because the pass was ending.
	cutShort bool
	err      error
}

func (e *execution) run(ctx context.Context) (err error) {
	// The controller would recover from an Updater's panic, but not in this goroutine.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if err := e.members.open(e.item); err != nil {
		return err
	}
	e.work = cmp.Or(e.work, e.item.work)
	if err := e.assess(decide.History{}); err != nil {
		return err
	}
	steps := func() error { return e.steps(ctx) }
	refetch := func() error { return e.refetch(ctx) }
	return conflict.Retry(attempts, steps, e.isStale, refetch)
}

// steps decides and executes until a step is final.
func (e *execution) steps(ctx context.Context) error {
	for {
		step := e.nextStep(ctx)
		if step.Final() {
			e.last = step
			if step.Kind == decide.None && e.object.CarryOver != nil {
				return e.finishRecreation(ctx)
			}
			return step.Err
		}
		if err := cmp.Or(ctx.Err(), e.confirm(ctx, step.Confirm)); err != nil {
			return err
		}
		execute := e.write
		if step.Kind == decide.Probe {
			execute = e.probe
		}
		if err := execute(ctx, step); err != nil {
			return err
		}
	}
}

// nextStep decides on a step, which is locked to the version of the object that the handler has read.
func (e *execution) nextStep(ctx context.Context) decide.Step {
	in, id := e.engine.inputs(ctx), e.item.entry.ID
	e.object.VersionRead, e.object.WasRead = in.VersionRead(id.GroupKind(), id.NamespacedName())
	step := decide.LockToRead(e.object, e.next(e.item, e.object))
	if !step.Final() && e.hasRecovered() {
		const recovered = "it has become healthy, so its change may need a place among the rollouts"
		return decide.Step{Kind: decide.Wait, Reason: recovered, RetryAfter: time.Second}
	}
	if step.Reason == decide.ReasonChangedSinceRead {
		in.MarkOutdated(id.GroupKind(), id.NamespacedName())
	}
	return step
}

// hasRecovered reports whether a workload that the pass has left unpaced is healthy, now that it has been read again.
func (e *execution) hasRecovered() bool {
	live := e.object.Live
	if !e.item.unpaced || e.sent != 0 || !e.object.History.Refetched || live == nil {
		return false
	}
	return e.engine.config.Health.Of(live).State == health.Healthy
}

func (e *execution) isStale(err error) bool {
	return refusal.Stale(err) || errors.Is(err, target.ErrChanged) || e.work.live != nil && apierrors.IsNotFound(err)
}

func (e *execution) refetch(ctx context.Context) error {
	live, err := e.engine.target.Fetch(ctx, e.item.resource, e.item.entry.ID.NamespacedName())
	if err != nil {
		return err
	}
	e.work.live, e.read = live, time.Now()
	if err := e.work.annotateInputs(); err != nil {
		return err
	}
	return e.assess(decide.History{Refetched: true})
}

// assess gathers what the next steps are decided from.
func (e *execution) assess(history decide.History) error {
	it, live := e.item, e.work.live
	o := decide.Object{
		Set: e.memory.Set, Previous: e.engine.checker.Previous, Desired: e.work.want, Live: live,
		MayHaveVanished: e.inventory.Unconfirmed, CarryOver: e.work.carryOver, Now: time.Now(), History: history,
	}
	if it.run != nil {
		o.Run = *it.run
	}
	if it.run != nil && live != nil {
		o.FollowsOwnRun = slices.Contains(it.otherRuns, object.Annotation(live, wellknown.DigestAnnotation))
	}
	if it.seen != nil && it.seen.Rivalry != nil {
		o.Backoff, o.Displaced = it.seen.Rivalry.Backoff, it.seen.Rivalry.StartedRun == o.Run.ID
	}
	var err error
	switch {
	case o.Desired == nil:
	case live != nil:
		o.WasMember = !o.Set.Proves(live) && e.wasMember(live.GetUID())
		o.Verdict, o.Result = e.engine.checker.Check(o.Desired, live, e.baseline()), e.result(live)
	case it.seen != nil && !it.seen.ByUs && !e.sentAny(decide.Deleted):
		o.Vanished = &decide.Vanished{}
		last := cmp.Or(e.engine.tracker.DeletedDuringPass(e.memory, it.entry.ID), it.seen.Last)
		o.Vanished.Object, err = last.Decode()
		if err == nil {
			o.Vanished.Result = e.result(o.Vanished.Object)
		}
	}
	e.object = o
	return err
}

func (t *trace) sentAny(writes decide.Write) bool { return t.sent&writes != 0 }

// result returns the result of a run. Other objects have none.
func (e *execution) result(live *unstructured.Unstructured) health.Report {
	if e.item.run == nil || live == nil {
		return health.Report{}
	}
	return e.engine.config.Health.Result(live)
}

// baseline returns what the live object is compared with.
func (e *execution) baseline() drift.Baseline {
	return e.item.seen.BaselineFor(e.item.resource, e.work.live.GetUID())
}

func (e *execution) confirm(ctx context.Context, need decide.Confirmation) error {
	switch {
	case need == decide.ConfirmNever:
		return nil
	case need == decide.ConfirmInTier && e.tierBegan.After(e.read):
		return e.confirmOwner(ctx, e.tierBegan)
	}
	return e.confirmOwner(ctx, e.read)
}
