package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/events"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
)

// The reasons that a controller gives the Ready condition. [apply.Result.Condition] and [Wait] give further reasons.
const (
	// ReasonInputMissing says that the renderer, or the function of its actions, returned a reader's NotFound.
	ReasonInputMissing = "InputMissing"
	// ReasonRenderFailed says that the renderer returned another error, or panicked.
	ReasonRenderFailed = "RenderFailed"
	// ReasonObserveFailed says that the renderer's Observe method failed or panicked.
	ReasonObserveFailed = "ObserveFailed"
	// ReasonFinalizeFailed says that the renderer's Finalize method failed or panicked.
	ReasonFinalizeFailed = "FinalizeFailed"
	// ReasonActionFailed says that the function of the actions or a step failed, or that a step keeps being asked for.
	ReasonActionFailed = "ActionFailed"
)

// An ownerPass is one pass of a declared controller. It keeps the owner's Ready condition and warning Events.
type ownerPass struct {
	*reconciler
	owner  client.Object
	status status.Status
	memory pass.Memory
	// failed says that Ready has a failure of the objects, which nothing about the actions may hide.
	failed bool
	// outdated says that the objects were rendered from a dependent that has changed since.
	outdated bool
	// held says that the pass has made the owner's deletion wait for its resources outside the cluster.
	held bool
	// warned are the troubles that earlier passes have recorded an Event for, and troubles are this pass's.
	warned, troubles []string
}

// warnedKey finds the troubles of an owner's last pass in its memory.
type warnedKey struct{}

func (r *reconciler) begin(ctx context.Context, owner client.Object) *ownerPass {
	memory := pass.From(ctx).Memory
	return &ownerPass{
		reconciler: r, owner: owner, status: r.statusOf(owner),
		memory: memory, warned: pass.Recall[[]string](memory, warnedKey{}),
	}
}

func (p *ownerPass) end() {
	p.status.KeepTransitionTime()
	if len(p.warned)+len(p.troubles) > 0 {
		p.memory.Store(warnedKey{}, p.troubles)
	}
}

func (c *core) statusOf(owner client.Object) status.Status {
	return status.Of(owner, cmp.Or(c.options.Condition, apply.ConditionReady))
}

// fail reports the failure of one of the author's functions, and returns the error as it may be logged.
func (p *ownerPass) fail(ctx context.Context, reason string, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) { // The operator is shutting down.
		return err
	}
	err = pass.From(ctx).Inputs.Conceal(err)
	p.setFailed(reason, err)
	p.warn(ctx, reason, "", err.Error())
	return err
}

func (p *ownerPass) setFailed(reason string, err error) {
	p.setUnlessFailed(reason, err.Error())
	p.failed = true
}

// setUnlessFailed makes Ready false.
func (p *ownerPass) setUnlessFailed(reason, message string) {
	if !p.failed {
		p.status.Set(notReady(p.owner, reason, message))
	}
}

func notReady(owner client.Object, reason, message string) metav1.Condition {
	condition := apply.Result{Generation: owner.GetGeneration(), Err: errors.New(message)}.Condition()
	condition.Reason = reason
	return condition
}

// warn records one warning Event for as long as each pass has a trouble with this reason and subject.
func (p *ownerPass) warn(ctx context.Context, reason, subject, message string) {
	trouble := reason + " " + subject
	p.troubles = append(p.troubles, trouble)
	if !slices.Contains(p.warned, trouble) {
		p.event(ctx, corev1.EventTypeWarning, reason, message)
	}
}

// keepWarnings is for a pass that has ended too early to tell which troubles are over.
func (p *ownerPass) keepWarnings() {
	p.troubles = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.troubles, p.warned))))
}

// event records an Event on the owner, unless the manager makes only dry runs.
func (p *ownerPass) event(ctx context.Context, eventType, reason, note string) {
	target := pass.From(ctx).Cluster
	if dry, err := dryrun.Enabled(ctx, target.GetClient(), p.For.GVK); dry || err != nil {
		return
	}
	events.Record(target.GetEventRecorder(p.Operator), p.owner, eventType, reason, "Reconcile", note)
}

// settingStatus is [recovering] for a function that may set the owner's status. The notes of Syncs stay as
// they are: a function that assigns a whole status would otherwise make the controller forget its resources.
func (c *core) settingStatus(ctx context.Context, owner client.Object, who string, call func() error) error {
	if c.handler.Actions != nil {
		restore := status.KeepExternal(owner)
		defer restore()
	}
	return recovering(ctx, who, call)
}

// recovering calls a function of the operator's author, and turns its panic into an error.
func recovering(ctx context.Context, who string, call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%s panicked: %v", who, value)
			log.FromContext(ctx).Info("Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	return call()
}
