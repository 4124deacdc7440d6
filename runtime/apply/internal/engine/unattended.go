package engine

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

// A place ends when its rollout does or its owner goes, whatever becomes of the owner's passes.

// Reconciled tells the engine that a loop's handler has returned, or that the owner is being deleted.
// If the handler has not applied a set that holds a place, as when it cannot render the owner, the
// place is freed unless pods are still rolling out.
func (e *Engine) Reconciled(ctx context.Context, owner client.Object) {
	if e.config.Pacing.Limit == 0 {
		return
	}
	identity, err := e.identify(owner)
	switch {
	case err != nil:
		return
	case owner.GetDeletionTimestamp() != nil:
		e.rollouts.Forget(identity.ID)
		return
	case e.tracker.LoopsOf(identity.GroupKind()) > 1: // The other loop may be the one that applies the set.
		return
	}
	unattended := e.rollouts.EndReconcile(identity.ID, e.target.Marked())
	if slices.ContainsFunc(unattended, e.isRollingOut) {
		return
	}
	for _, workload := range unattended {
		if err := e.unmarkUnattended(ctx, identity, workload); err != nil {
			log.FromContext(ctx).Info("Cannot free a place among the rollouts yet", "error", err.Error())
			e.tracker.WakeAfter(identity.ID, tracker.Unfinished, decide.UnwatchedRetry)
			return
		}
	}
}

func (e *Engine) unmarkUnattended(ctx context.Context, owner ownership.Owner, workload decide.MarkedWorkload) error {
	mode, err := e.clientMode(ctx, owner)
	if err != nil {
		return err
	}
	of, err := e.target.Served(ctx, workload.ID.GroupKind().WithVersion("v1"))
	if err != nil {
		return err
	}
	live, err := e.target.Cached(of, workload.ID.NamespacedName()).Decode()
	if live == nil || err != nil {
		return err
	}
	patch := ownership.Patch{Metadata: decide.WithoutMark(), Manager: e.config.Manager.RolloutManager()}
	if _, err := e.executorFor(mode).Patch(ctx, of, live, patch); err != nil {
		return fmt.Errorf("%s: %w", workload.ID, err)
	}
	return nil
}

// A watchObserver passes what the watches see to the tracker, and to the queue of rollouts.
type watchObserver struct{ engine *Engine }

func (w watchObserver) Lost(store *target.Store, kindGone bool) {
	w.engine.tracker.Lost(store, kindGone)
}

func (w watchObserver) Changed(change target.Change) { w.engine.tracker.Changed(change) }

// MarkChanged calls the queue in a goroutine, since the queue reads the stores, and a store's lock is held here.
func (w watchObserver) MarkChanged(before, after *decide.MarkedWorkload) {
	e := w.engine
	switch {
	case before == nil || after == nil || before.Place != after.Place:
		go e.rollouts.Advance()
	case before.Referenced && !after.Referenced: // Its owner may have been deleted with --cascade=orphan.
		go e.rollouts.Doubt(before.Place.Owner)
	case e.isRollingOut(*before) && !e.isRollingOut(*after):
		e.tracker.WakeAfter(before.Place.Owner, tracker.RolledOut, 0)
	}
}

func (e *Engine) isRollingOut(workload decide.MarkedWorkload) bool {
	return e.config.Pacing.RollingOut(workload.Pods, workload.Healthy)
}
