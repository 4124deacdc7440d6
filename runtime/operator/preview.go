package operator

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/outside"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/preview"
)

const (
	// previewLimit is how long a user waits for a preview. The owner is admitted after that.
	previewLimit = 3 * time.Second
	// mostPreviews bounds the previews that run at once, including those whose renderer has ignored its deadline.
	mostPreviews = 32
)

// preview tells the user now what the controller would report later. In any doubt it admits.
func (a *admitter) preview(ctx context.Context, r review) admission.Response {
	select {
	case a.previews <- struct{}{}:
	default:
		return admitUnseen(ctx, errors.New("too many previews are running"))
	}
	response, _, err := outside.Call(ctx, previewLimit, func(ctx context.Context) (admission.Response, error) {
		defer func() { <-a.previews }()
		response := a.answerPreview(ctx, r)
		return response, ctx.Err()
	})
	if err != nil {
		return admitUnseen(ctx, err)
	}
	return response
}

func admitUnseen(ctx context.Context, cause error) admission.Response {
	log.FromContext(ctx).Info("Admitted an owner without a preview", "cause", cause.Error())
	return admission.Allowed("").WithWarnings("the operator has not checked this change")
}

func (a *admitter) answerPreview(ctx context.Context, r review) admission.Response {
	if apply.Paused(r.owner) {
		return admission.Allowed("")
	}
	after, read := a.forecastQuickly(ctx, r.owner)
	var before preview.Forecast
	if r.old != nil && len(after.Faults()) > 0 {
		before = a.forecast(ctx, r.old, a.freshInputs(r.old))
	}
	if fault := after.NewFaults(before); fault != nil {
		return admission.Denied(notReady(r.owner, "", read.Redact(fault.Error())).Message)
	}
	response := admission.Allowed("")
	for _, warning := range after.Warnings() {
		response = response.WithWarnings(oneLine(notReady(r.owner, "", read.Redact(warning)).Message))
	}
	return response
}

// oneLine removes the control characters, for which the API server would drop a whole warning.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}

// forecastQuickly first tries the inputs that the loop has cached. Those may lag an edit that was applied just
// before the owner, so only inputs from the server can show that the owner fails. It also returns what it has read.
func (a *admitter) forecastQuickly(ctx context.Context, owner client.Object) (preview.Forecast, *inputs.Inputs) {
	if watcher := a.watcher.Load(); watcher != nil {
		read := a.server.InputsPreferring(watcher, owner.GetNamespace(), a.dependentsOf(owner))
		forecast := a.forecast(ctx, owner.DeepCopyObject().(client.Object), read)
		if forecast.Err == nil {
			return forecast, read
		}
	}
	read := a.freshInputs(owner)
	return a.forecast(ctx, owner, read), read
}

func (a *admitter) freshInputs(owner client.Object) *inputs.Inputs {
	return a.server.Inputs(owner.GetNamespace(), a.dependentsOf(owner))
}

// forecast renders and plans an owner with dry runs.
func (a *admitter) forecast(ctx context.Context, owner client.Object, read *inputs.Inputs) preview.Forecast {
	// The applier takes only stored owners, and an owner gets its resourceVersion after admission.
	owner.SetResourceVersion(cmp.Or(owner.GetResourceVersion(), "1"))
	ctx = a.beginPass(ctx, read)
	objects, err := a.render(ctx, owner)
	for _, obj := range objects {
		kind, _ := find(a.Owns, obj)
		read.Creates(kind.GVK.GroupKind(), client.ObjectKeyFromObject(obj))
	}
	doubtful := !read.Complete()
	if err != nil && !isNoDependents(err) {
		return preview.Forecast{Err: err, Doubtful: doubtful}
	}

	plan, planErr := a.applier.PlanAhead(ctx, owner, objects...)
	if isNoDependents(err) { // The applier refuses an empty set only if there is something to delete.
		return preview.Forecast{DeletesAll: errors.Is(planErr, apply.ErrEmptySet)}
	}
	return preview.Forecast{Objects: plan.Objects, Err: explain(planErr), Doubtful: doubtful}
}
