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
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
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
	// claimsTracked says that a change to the claims that were read wakes the owner.
	claimsTracked bool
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
	return conflict.Retry(attempts, func() error { return e.steps(ctx) }, e.isStale, func() error { return e.refetch(ctx) })
}

// steps decides and executes until a step is final.
func (e *execution) steps(ctx context.Context) error {
	for {
		step := e.nextStep(ctx)
		if step.Final() {
			if e.last = step; step.Kind == decide.None && e.object.CarryOver != nil {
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
	if step.Reason == decide.ReasonChangedSinceRead {
		in.MarkOutdated(id.GroupKind(), id.NamespacedName())
	}
	return step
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
	return e.assess(decide.History{Refetched: true})
}

// assess gathers what the next steps are decided from.
func (e *execution) assess(history decide.History) error {
	it, live := e.item, e.work.live
	o := decide.Object{
		Set: e.memory.Set, Previous: e.engine.checker.Previous, Desired: e.work.want, Live: live,
		CarryOver: e.work.carryOver, Now: time.Now(), History: history,
	}
	if it.run != nil {
		o.Run, o.FollowsOwnRun = *it.run, live != nil && slices.Contains(it.otherRuns, object.Annotation(live, wellknown.DigestAnnotation))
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
		if o.Vanished.Object, err = cmp.Or(e.engine.tracker.DeletedDuringPass(e.memory, it.entry.ID), it.seen.Last).Decode(); err == nil {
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

// baseline returns the one that the live object is compared with.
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

func (e *execution) probe(ctx context.Context, step decide.Step) (err error) {
	history, dependents := &e.object.History, e.engine.target
	switch question := step.Probe; question.Kind {
	case decide.Refetch:
		return e.refetch(ctx)
	case decide.WhoAmI:
		history.Self, err = dependents.Prober().WhoAmI(ctx)
		return err
	case decide.OtherOwnerExists:
		other := question.OtherOwner
		found, err := e.engine.owners.FetchMetadata(ctx, other.ID)
		if err != nil {
			return fmt.Errorf("%w, which may still exist: %v", &decide.TakenError{Holder: other.Holder}, err) //nolint:errorlint // It is the name that is to be retried.
		}
		history.OtherOwners = with(history.OtherOwners, other, found != nil && (other.UID == "" || other.UID == found.UID))
		return nil
	case decide.ReadClaims:
		return e.readClaims(ctx)
	case decide.DryGrow:
		if _, err = e.grow(ctx, dependents.DryRun(), step.Grow); apierrors.IsConflict(err) {
			return err
		}
	case decide.DryCreate:
		_, err = dependents.Prober().DryCreate(ctx, e.item.resource, step.Body)
	case decide.DryReplace:
		if _, err = dependents.Prober().DryReplace(ctx, e.item.resource, step.Body); err != nil && e.isStale(err) {
			return err
		}
	}
	history.DryRuns = with(history.DryRuns, step.Probe.Key, err)
	return nil
}

func with[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}

// write sends the write of step, and notes its answer.
func (e *execution) write(ctx context.Context, step decide.Step) error {
	o := &e.object
	answer, err := e.send(ctx, step)
	switch {
	case err != nil && step.Write == decide.Applied && !e.isStale(err):
		o.History.Refusal = err // The next step depends on why.
		return nil
	case err != nil:
		return err
	case step.Write == decide.Delegated && answer == nil:
		o.History.Declined = true
		return nil
	}
	if e.sent == 0 {
		e.before, e.undone = o.Live, o.Verdict.Drifts
	}
	if e.repaired = cmp.Or(e.repaired, step.Repairs); step.Kind == decide.Release {
		e.released, answer = step.Reason, nil
	}
	e.sent |= step.Write
	o.History.Sent |= step.Write
	o.History.Refusal, o.History.DryRuns = nil, nil
	e.work.live, o.Live, o.Result = answer, answer, e.result(answer)
	return nil
}

func (e *execution) send(ctx context.Context, step decide.Step) (*unstructured.Unstructured, error) {
	of, live := e.item.resource, e.object.Live
	grown, err := e.grow(ctx, e.executor, step.Grow)
	switch e.work.claims = append(e.work.claims, grown...); {
	case err != nil || step.Write == decide.Grown:
		return live, err
	case step.Kind == decide.Create:
		return e.executor.Create(ctx, of, step.Body)
	case step.Kind == decide.Recreate:
		if err := e.storeCarryOver(ctx, step.CarryOver); err != nil {
			return nil, fmt.Errorf("store what must carry over to its successor: %w", err)
		}
		return e.executor.Delete(ctx, of, live, step.Propagation)
	case step.Kind == decide.Delete:
		return e.executor.Delete(ctx, of, live, step.Propagation)
	case step.Write == decide.Delegated:
		return e.executor.Delegate(ctx, of, live, step.Body, func() (bool, error) { return e.engine.callUpdater(ctx, e.object.Desired, live) })
	case step.Body != nil:
		return e.executor.Apply(ctx, of, live, step.Body)
	}
	return e.executor.Patch(ctx, of, live, step.Patch)
}

func (e *Engine) callUpdater(ctx context.Context, want *desired.Object, live *unstructured.Unstructured) (handled bool, err error) {
	current, errCurrent := e.builder.AsGiven(want.Summary, live)
	// The digest is stored last: an Updater that fails halfway must be called again.
	next, errNext := e.builder.AsGiven(want.Summary, want.WithDigest(""))
	if err := cmp.Or(errCurrent, errNext); err != nil {
		return false, err
	}
	return e.config.Updaters[want.ID.GroupKind()](ctx, current, next)
}
