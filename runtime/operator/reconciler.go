package operator

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/retry"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/rights"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// ErrNoDependents is what a renderer returns, as it is, for an owner that must have no
// dependents: those that it has are deleted. No objects and no error is more often a
// bug than a wish, so that prunes nothing.
var ErrNoDependents = errors.New("the owner has no dependents")

// A reconciler is a controller that has been set up. It is also its loop's Dependents.
type reconciler[T client.Object] struct {
	*core
	handler binding.Handler[T]
	applier *apply.Applier
}

// reconcile is one pass: render, apply, and say in the status how that went.
func (r *reconciler[T]) reconcile(ctx context.Context, owner T) (reconcile.Result, error) {
	state := r.statusOf(owner)
	defer state.KeepTransitionTime()

	var objects []client.Object
	var err error
	if !apply.Paused(owner) { // The applier would ignore the objects, and a renderer's failure would hide the pause.
		objects, err = r.render(ctx, owner)
	}
	var result apply.Result
	switch {
	case err == nil:
		result, err = r.applier.Apply(ctx, owner, objects...)
	case isNoDependents(err):
		result, err = r.applier.Delete(ctx, owner)
	case inputs.IsMissing(err):
		log.FromContext(ctx).Info("Waiting for an input", "cause", err.Error())
		state.Set(notReady(owner, ReasonInputMissing, err))
		return reconcile.Result{}, r.applier.Protect(ctx, owner)
	default:
		r.fail(ctx, owner, ReasonRenderFailed, err)
		return reconcile.Result{}, terminal.Join(err, r.applier.Protect(ctx, owner))
	}
	if err == nil && pass.From(ctx).Inputs.Outdated() {
		return reconcile.Result{}, nil // The owner is rendered again at once, and that pass sets the status.
	}

	result.Err = explain(err)
	state.Set(result.Condition())
	return reconcile.Result{}, terminal.Join(result.Err, r.observe(ctx, owner, result))
}

func (r *reconciler[T]) observe(ctx context.Context, owner T, result apply.Result) error {
	var err error
	if r.handler.Observe != nil {
		err = recovering(ctx, "the observer", func() error { return r.handler.Observe(ctx, owner, result) })
	}
	switch {
	case err == nil:
		endWarning(ctx)
	case result.Err == nil: // Otherwise Ready has the applier's failure, which may well be the cause.
		r.fail(ctx, owner, ReasonObserveFailed, err)
	}
	return err
}

func (r *reconciler[T]) finalize(ctx context.Context, owner T) error {
	err := recovering(ctx, "the finalizer", func() error { return r.handler.Finalize(ctx, owner) })
	if _, unfinished := retry.Delay(err); err != nil && !unfinished {
		r.fail(ctx, owner, ReasonFinalizeFailed, err)
	}
	return err
}

// Teardown implements reconcile.Dependents. The applier records the Event for a failure.
func (r *reconciler[T]) Teardown(ctx context.Context, owner client.Object) (done bool, err error) {
	done, err = r.applier.Teardown(ctx, owner)
	if err != nil {
		r.statusOf(owner).Set(apply.Result{Generation: owner.GetGeneration(), Err: err}.Condition())
	}
	return done, err
}

// FinalizerName implements reconcile.Dependents.
func (r *reconciler[T]) FinalizerName() string { return r.applier.FinalizerName() }

// Source implements reconcile.Dependents.
func (r *reconciler[T]) Source(owner schema.GroupKind) source.Source { return r.applier.Source(owner) }

// isNoDependents does not unwrap, so that no report of a failure can delete anything.
func isNoDependents(err error) bool { return err == ErrNoDependents } //nolint:errorlint // See above.

// explain puts the applier's errors in the terms of a renderer's author.
func explain(err error) error {
	if errors.Is(err, apply.ErrEmptySet) {
		return terminal.Mark(emptyRenderError{})
	}
	return rights.Explain(err)
}

type emptyRenderError struct{}

func (emptyRenderError) Unwrap() error { return apply.ErrEmptySet }

func (emptyRenderError) Error() string {
	return "the renderer returned no object to apply, which would prune everything; " +
		"return operator.ErrNoDependents if that is meant"
}
