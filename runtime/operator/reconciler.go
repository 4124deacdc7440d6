package operator

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/rights"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// The reasons that a controller gives the Ready condition, beside those of [apply.Result.Condition].
const (
	// ReasonInputMissing says that the renderer returned a reader's NotFound.
	ReasonInputMissing = "InputMissing"
	// ReasonRenderFailed says that the renderer returned another error, or panicked.
	ReasonRenderFailed = "RenderFailed"
)

// ErrNoDependents is what a renderer returns, as it is, for an owner that must have no
// dependents: those that it has are deleted. No objects and no error is more often a
// bug than a wish, so that prunes nothing.
var ErrNoDependents = errors.New("the owner has no dependents")

// A reconciler is a controller that has been set up.
type reconciler[T client.Object] struct {
	*core
	observe func(ctx context.Context, owner T, result apply.Result) error
	cluster cluster.Cluster
	applier *apply.Applier
}

// reconcile is one pass: render, apply, and say in the status how that went.
func (r *reconciler[T]) reconcile(ctx context.Context, owner T) (reconcile.Result, error) {
	state := status.Of(owner)
	defer state.KeepTransitionTime()
	inputs := watchedInputs(ctx, r.cluster, owner)

	var objects []client.Object
	var result apply.Result
	var err error
	if !apply.Paused(owner) { // The applier would ignore the objects, and a renderer's failure would hide the pause.
		objects, err = r.render(ctx, owner, inputs)
	}
	switch {
	case err == nil:
		result, err = r.applier.Apply(r.withApplierReader(ctx, inputs), owner, objects...)
	case isNoDependents(err):
		result, err = r.applier.Delete(ctx, owner)
	case isInputMissing(err):
		log.FromContext(ctx).Info("Waiting for an input", "cause", err.Error())
		state.Set(notReady(owner, ReasonInputMissing, err))
		return reconcile.Result{}, nil
	default:
		state.Set(notReady(owner, ReasonRenderFailed, err))
		return reconcile.Result{}, err
	}

	result.Err = explain(err)
	state.Set(result.Condition())
	if r.observe == nil {
		return reconcile.Result{}, result.Err
	}
	return reconcile.Result{}, terminal.Join(result.Err, r.observe(ctx, owner, result))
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
	return "the renderer returned no object to apply, which would prune everything; return operator.ErrNoDependents if that is meant"
}

func notReady(owner client.Object, reason string, err error) metav1.Condition {
	condition := apply.Result{Generation: owner.GetGeneration(), Err: err}.Condition()
	condition.Reason = reason
	return condition
}

// watched is the source of a running controller: the tracked reads of one pass.
type watched struct {
	cluster cluster.Cluster
	loop    tracked.Reader
}

// watchedInputs returns those of the pass that ctx belongs to.
func watchedInputs(ctx context.Context, target cluster.Cluster, owner client.Object) ownerInputs {
	loop, _ := tracked.ReaderFrom(ctx) // Every pass has one.
	return ownerInputs{watched{target, loop}, owner.GetNamespace(), target.GetScheme()}
}

func (w watched) namespaced(kind schema.GroupVersionKind) (bool, error) {
	return apiutil.IsGVKNamespaced(kind, w.cluster.GetRESTMapper())
}

func (w watched) get(ctx context.Context, _ schema.GroupVersionKind, key client.ObjectKey, obj client.Object) error {
	return w.loop.Read(ctx, key, obj)
}
