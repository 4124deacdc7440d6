package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
)

// The reasons that a controller gives the Ready condition, beside those of [apply.Result.Condition].
const (
	// ReasonInputMissing says that the renderer returned a reader's NotFound.
	ReasonInputMissing = "InputMissing"
	// ReasonRenderFailed says that the renderer returned another error, or panicked.
	ReasonRenderFailed = "RenderFailed"
	// ReasonObserveFailed says that the renderer's Observe method did.
	ReasonObserveFailed = "ObserveFailed"
	// ReasonFinalizeFailed says that the renderer's Finalize method did.
	ReasonFinalizeFailed = "FinalizeFailed"
)

// recovering calls a function of the operator's author, and turns its panic into an error.
func recovering(ctx context.Context, who string, call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%s panicked: %v", who, value)
			log.FromContext(ctx).Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	return call()
}

func (c *core) statusOf(owner client.Object) status.Status {
	return status.Of(owner, cmp.Or(c.options.Condition, apply.ConditionReady))
}

func notReady(owner client.Object, reason string, err error) metav1.Condition {
	condition := apply.Result{Generation: owner.GetGeneration(), Err: err}.Condition()
	condition.Reason = reason
	return condition
}

// warningKey finds, in an owner's memory, the reason of its last warning Event.
type warningKey struct{}

// fail makes Ready false, and records one warning Event for as long as the reason stays the same.
func (c *core) fail(ctx context.Context, owner client.Object, reason string, err error) {
	if errors.Is(ctx.Err(), context.Canceled) { // The operator is shutting down.
		return
	}
	ready := notReady(owner, reason, err)
	c.statusOf(owner).Set(ready)

	memory := pass.From(ctx).Memory
	if pass.Recall[string](memory, warningKey{}) != reason {
		memory.Store(warningKey{}, reason)
		c.event(ctx, owner, corev1.EventTypeWarning, reason, ready.Message)
	}
}

// endWarning has the next failure record an Event again.
func endWarning(ctx context.Context) { pass.From(ctx).Memory.Delete(warningKey{}) }

// event records an Event on owner, unless the manager makes only dry runs.
func (c *core) event(ctx context.Context, owner client.Object, eventType, reason, note string) {
	target := pass.From(ctx).Cluster
	if dry, err := dryrun.Enabled(ctx, target.GetClient(), c.For.GVK); dry || err != nil {
		return
	}
	target.GetEventRecorder(c.Operator).Eventf(owner, nil, eventType, reason, "Reconcile", "%s", note)
}
