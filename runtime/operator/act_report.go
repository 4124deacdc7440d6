package operator

import (
	"context"
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
)

var stepsTaken = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "reconciler_gen_actions_total",
	Help: "Steps of actions that were taken.",
}, []string{"controller", "type", "result"})

// Announce implements action.Controller.
func (p *ownerPass) Announce(what string, trouble *action.StepError) {
	if trouble != nil {
		p.setUnlessFailed(ReasonActionFailed, trouble.Error())
	} else {
		p.setUnlessFailed(apply.ReasonProgressing, what)
	}
	p.status.KeepTransitionTime()
}

// Hold implements action.Controller.
func (p *ownerPass) Hold(ctx context.Context) error {
	if p.held {
		return nil
	}
	if err := p.applier.Protect(ctx, p.owner); err != nil {
		return err
	}
	p.held = slices.Contains(p.owner.GetFinalizers(), p.applier.FinalizerName())
	if !p.held {
		return errors.New("the owner does not have its finalizer yet")
	}
	return nil
}

// Report implements action.Controller. The pass records the one Event of a step that fails or keeps being asked for.
func (p *ownerPass) Report(ctx context.Context, attempt action.Attempt) {
	if attempt.Err != nil {
		stepsTaken.WithLabelValues(p.Name, attempt.Type, "failure").Inc()
		log.FromContext(ctx).Error(attempt.Err, "An action failed", "action", attempt.What)
		return
	}
	stepsTaken.WithLabelValues(p.Name, attempt.Type, "success").Inc()
	log.FromContext(ctx).Info("Took an action", "action", attempt.What)
	switch {
	case attempt.Warns:
		p.event(ctx, corev1.EventTypeWarning, reasonResourcesLeft, attempt.What)
	case !attempt.Repeated:
		p.event(ctx, corev1.EventTypeNormal, "Acted", attempt.What)
	}
}

// report sets Ready from the outcome of the actions, and returns the error that the loop is to retry.
func (p *ownerPass) report(ctx context.Context, outcome action.Outcome) error {
	err := pass.From(ctx).Inputs.Conceal(outcome.Err)
	if errors.Is(ctx.Err(), context.Canceled) { // The operator is shutting down.
		return err
	}
	reason, message := whatIsLeft(pass.From(ctx).Inputs, outcome)
	if reason == "" {
		return nil
	}
	if p.owner.GetDeletionTimestamp() != nil && !outcome.Outdated {
		message += "; to let the owner go and leave its resources, set its annotation " +
			apply.SkipDeleteHooksAnnotation + " to true"
	}
	p.setUnlessFailed(reason, message)

	step, stepFailed := errors.AsType[*action.StepError](err)
	switch {
	case outcome.Outdated:
		p.keepWarnings()
	case err == nil || reason == ReasonInputMissing:
	case stepFailed: // The runner has seen to another pass.
		p.warn(ctx, reason, step.Key, message)
	case reason == apply.ReasonNameTaken: // The next check brings another pass.
		p.warn(ctx, reason, "", message)
	default:
		p.warn(ctx, reason, "", message)
		return err
	}
	return nil
}

// whatIsLeft returns the reason and message for Ready. The reason is empty if nothing has stopped the actions.
func whatIsLeft(in *inputs.Inputs, outcome action.Outcome) (reason, message string) {
	_, taken := errors.AsType[*action.TakenError](outcome.Err)
	switch {
	case outcome.Outdated:
		return apply.ReasonProgressing, "the actions are being worked out again"
	case outcome.Err == nil:
		return outcome.WaitReason, outcome.WaitMessage
	case inputs.IsMissing(outcome.Err):
		reason = ReasonInputMissing
	case taken:
		reason = apply.ReasonNameTaken
	default:
		reason = ReasonActionFailed
	}
	return reason, in.Redact(outcome.Err.Error())
}
