package engine

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// checkCaller catches two mistakes in calling Apply that would otherwise fail silently.
func checkCaller(ctx context.Context, loops *tracker.Tracker, memory *tracker.Memory) error {
	owner := memory.Set.Owner
	switch id := controller.ReconcileIDFromContext(ctx); {
	case id == "":
	case loops.LoopsOf(owner.GroupKind()) == 0:
		return terminal.Mark(fmt.Errorf("nothing would wake %s when its objects change: "+
			"set reconcile.Options.Dependents of its loop to this applier", owner))
	case id == memory.Reconcile:
		return terminal.Mark(errors.New("one reconcile called Apply twice on one set, " +
			"and the second call would prune the first: make one call, or use Set"))
	default:
		memory.Reconcile = id
	}
	return nil
}

// checkAlone returns an error if another loop applies the set too. alone is false while it is
// too early to tell; the loop then wakes the owner again.
func checkAlone(ctx context.Context, set *ownership.Set) (alone bool, err error) {
	loop := pass.From(ctx).Loop
	if loop == nil {
		return true, nil
	}
	sharing := loop.Applies(set.Manager.Finalizer, set.Name)
	if sharing.SharedWith != "" {
		return false, fmt.Errorf("the loop %q applies the same set for this owner, "+
			"and each would prune the other's objects: give one of them a set of its own with Set", sharing.SharedWith)
	}
	return !sharing.Pending, nil
}
