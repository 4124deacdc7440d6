package operator

import (
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/retry"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/rights"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// ErrNoDependents is what a renderer returns, as it is, for an owner that must have no
// dependents: those that it has are deleted. No objects and no error is more often a
// bug than a wish, so that prunes nothing.
var ErrNoDependents = errors.New("the owner has no dependents")

// A reconciler is a controller that has been set up. It is also its loop's Dependents.
type reconciler struct {
	*core
	applier *apply.Applier
	ledger  *action.Ledger
	// watcher is nil until the loop has started, which it does only on the leader.
	watcher atomic.Pointer[inputs.Watcher]
}

// reconcile is one pass: render, apply, act, and say in the status how that went.
func (r *reconciler) reconcile(ctx context.Context, owner client.Object) (reconcile.Result, error) {
	p := r.begin(ctx, owner)
	defer p.end()

	err := p.applyObjects(ctx)
	if r.handler.Actions == nil || apply.Paused(owner) || p.outdated {
		return reconcile.Result{}, err
	}
	_, actionErr := p.act(ctx)
	return reconcile.Result{}, terminal.Join(err, actionErr)
}

// applyObjects renders and applies, and sets Ready from the result.
func (p *ownerPass) applyObjects(ctx context.Context) (err error) {
	var objects []client.Object
	if !apply.Paused(p.owner) { // The applier would ignore the objects, and a renderer's failure would hide the pause.
		objects, err = p.render(ctx, p.owner)
	}
	var result apply.Result
	switch {
	case err == nil:
		result, err = p.applier.Apply(ctx, p.owner, objects...)
	case isNoDependents(err):
		result, err = p.applier.Delete(ctx, p.owner)
	case inputs.IsMissing(err):
		log.FromContext(ctx).Info("Waiting for an input", "cause", err.Error())
		p.setFailed(ReasonInputMissing, err)
		return p.applier.Protect(ctx, p.owner)
	default:
		return terminal.Join(p.fail(ctx, ReasonRenderFailed, err), p.applier.Protect(ctx, p.owner))
	}
	if err == nil && pass.From(ctx).Inputs.Outdated() {
		p.outdated = true // The owner is rendered again at once, and that pass sets the status.
		p.keepWarnings()
		return nil
	}

	result.Err = explain(err)
	p.status.Set(result.Condition())
	p.failed = result.Err != nil
	return terminal.Join(result.Err, p.observe(ctx, result))
}

func (p *ownerPass) observe(ctx context.Context, result apply.Result) error {
	if p.handler.Observe == nil {
		return nil
	}
	observe := func() error { return p.handler.Observe(ctx, p.owner, result) }
	err := p.settingStatus(ctx, p.owner, "the observer", observe)
	if err == nil || p.failed { // Ready then keeps the applier's failure, which may well be the cause.
		return pass.From(ctx).Inputs.Conceal(err)
	}
	return p.fail(ctx, ReasonObserveFailed, err)
}

func (r *reconciler) finalize(ctx context.Context, owner client.Object) error {
	p := r.begin(ctx, owner)
	defer p.end()
	err := r.settingStatus(ctx, owner, "the finalizer", func() error { return r.handler.Finalize(ctx, owner) })
	if _, unfinished := retry.Delay(err); err == nil || unfinished {
		return err
	}
	return p.fail(ctx, ReasonFinalizeFailed, err)
}

// Teardown implements reconcile.Dependents. The applier records the Event for a failure of its own.
func (r *reconciler) Teardown(ctx context.Context, owner client.Object) (done bool, err error) {
	done, err = r.applier.Teardown(ctx, owner)
	if _, reported := errors.AsType[reportedError](err); err != nil && !reported {
		r.statusOf(owner).Set(apply.Result{Generation: owner.GetGeneration(), Err: err}.Condition())
	}
	return done, err
}

// A reportedError is already in the owner's status.
type reportedError struct{ error }

func (e reportedError) Unwrap() error { return e.error }

// FinalizerName implements reconcile.Dependents.
func (r *reconciler) FinalizerName() string { return r.applier.FinalizerName() }

// Source implements reconcile.Dependents.
func (r *reconciler) Source(owner schema.GroupKind) source.Source { return r.applier.Source(owner) }

// InputsStarted implements pass.Reader.
func (r *reconciler) InputsStarted(watcher *inputs.Watcher) {
	r.watcher.Store(watcher)
	for _, kind := range r.Reads {
		watcher.WatchAhead(kind.GVK)
	}
}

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
