package operator

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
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

// A reconciler is a controller that has been set up.
type reconciler[T client.Object] struct {
	*core
	observe func(ctx context.Context, owner T, result apply.Result) error
	applier *apply.Applier
	inputs  source
}

// reconcile is one pass: render, apply, and say in the status how that went.
func (r *reconciler[T]) reconcile(ctx context.Context, owner T) (reconcile.Result, error) {
	state := status.Of(owner)
	defer state.KeepTransitionTime()

	objects, err := r.render(ctx, owner, r.inputs)
	switch {
	case isInputMissing(err):
		log.FromContext(ctx).Info("Waiting for an input", "cause", err.Error())
		state.Set(notReady(owner, ReasonInputMissing, err))
		return reconcile.Result{}, nil
	case err != nil:
		state.Set(notReady(owner, ReasonRenderFailed, err))
		return reconcile.Result{}, err
	}

	result, err := r.applier.Apply(ctx, owner, objects...)
	result.Err = rights.Explain(err)
	state.Set(result.Condition())
	if r.observe == nil {
		return reconcile.Result{}, result.Err
	}
	if err = r.observe(ctx, owner, result); result.Err == nil {
		return reconcile.Result{}, err // Not joined, so that it may be a RetryAfter.
	}
	return reconcile.Result{}, errors.Join(result.Err, err)
}

func notReady(owner client.Object, reason string, err error) metav1.Condition {
	condition := apply.Result{Generation: owner.GetGeneration(), Err: err}.Condition()
	condition.Reason = reason
	return condition
}

// tracked is the source of a running controller.
type tracked struct {
	cluster cluster.Cluster
}

func (t tracked) namespaced(kind Kind) (bool, error) {
	return apiutil.IsGVKNamespaced(kind.gvk, t.cluster.GetRESTMapper())
}

func (t tracked) get(ctx context.Context, _ Kind, key client.ObjectKey, obj client.Object) error {
	return t.cluster.GetAPIReader().Get(ctx, key, obj)
}
