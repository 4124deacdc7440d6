package engine

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
)

// probe asks the server the question of step, and notes the answer in the history.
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
			// Only the taken name is in the chain, since that is what is to be retried.
			return fmt.Errorf("%w, which may still exist: %s", &decide.TakenError{Holder: other.Holder}, err.Error())
		}
		exists := found != nil && (other.UID == "" || other.UID == found.UID)
		history.OtherOwners = with(history.OtherOwners, other, exists)
		return nil
	case decide.CheckSuccessor:
		err = e.checkSuccessor(ctx, step.Body)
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
	e.repaired = cmp.Or(e.repaired, step.Repairs)
	if step.Kind == decide.Release {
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
	switch {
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
		update := func() (bool, error) { return e.engine.callUpdater(ctx, e.object.Desired, live) }
		return e.executor.Delegate(ctx, of, live, step.Body, update)
	case step.Body != nil:
		return e.executor.Apply(ctx, of, live, step.Body)
	}
	return e.executor.Patch(ctx, of, live, step.Patch)
}

func (e *Engine) callUpdater(
	ctx context.Context, want *desired.Object, live *unstructured.Unstructured,
) (handled bool, err error) {
	current, errCurrent := e.builder.AsGiven(want.Summary, live)
	// The digest is stored last: an Updater that fails halfway must be called again.
	next, errNext := e.builder.AsGiven(want.Summary, want.WithDigest(""))
	if err := cmp.Or(errCurrent, errNext); err != nil {
		return false, err
	}
	return e.config.Updaters[want.ID.GroupKind()](ctx, current, next)
}
