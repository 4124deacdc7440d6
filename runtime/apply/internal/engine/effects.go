package engine

import (
	"context"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

// effects are what a pass does beside its requests: it wakes its owner, and tells people what happened.
type effects interface {
	// wakeAfter reconciles the owner again after delay.
	wakeAfter(cause tracker.Cause, delay time.Duration)
	// warn records a warning Event on the owner.
	warn(reason, note string)
	// took counts the duration of the pass.
	took(duration time.Duration)
	// tell logs and counts the outcomes, and records Events for the writes among them.
	tell(ctx context.Context, outcomes iter.Seq[*report.Outcome])
}

// realEffects are the effects of a pass that writes.
type realEffects struct {
	engine *Engine
	owner  ownership.Owner
}

func (r *realEffects) wakeAfter(cause tracker.Cause, delay time.Duration) {
	r.engine.tracker.WakeAfter(r.owner.ID, cause, delay)
}

func (r *realEffects) warn(reason, note string) {
	r.engine.reporter.Event(r.owner, corev1.EventTypeWarning, reason, note)
}

func (r *realEffects) took(duration time.Duration) { r.engine.reporter.Took(duration) }

func (r *realEffects) tell(ctx context.Context, outcomes iter.Seq[*report.Outcome]) {
	r.engine.reporter.Outcomes(ctx, r.owner, outcomes)
}

// noEffects are the effects of a dry run.
type noEffects struct{}

func (noEffects) wakeAfter(tracker.Cause, time.Duration)          {}
func (noEffects) warn(string, string)                             {}
func (noEffects) took(time.Duration)                              {}
func (noEffects) tell(context.Context, iter.Seq[*report.Outcome]) {}
