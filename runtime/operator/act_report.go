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
	held := func() bool { return slices.Contains(p.owner.GetFinalizers(), p.applier.FinalizerName()) }
	if held() {
		return nil
	}
	if err := p.applier.Protect(ctx, p.owner); err != nil {
		return err
	}
	if !held() {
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
