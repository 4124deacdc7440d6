// Package report tells people what passes do: in logs, Events and metrics.
package report

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

// A Reporter reports for one field manager. It is safe for concurrent use.
type Reporter struct {
	recorder events.EventRecorder
	manager  string
	timer    prometheus.Observer
}

// New returns the Reporter of a field manager.
func New(manager string, recorder events.EventRecorder) *Reporter {
	return &Reporter{recorder: recorder, manager: manager, timer: passSeconds.WithLabelValues(manager)}
}

// Wake tells why an owner is woken.
func (r *Reporter) Wake(logger logr.Logger, why tracker.Wake) {
	details := []any{"owner", why.Owner.String()}
	if why.Object.Name != "" {
		wakeUps.WithLabelValues(r.manager, why.Object.GroupKind().String(), string(why.Cause)).Inc()
		details = append(details, "dependent", why.Object.String())
	}
	details = append(details, "cause", string(why.Cause))
	if why.After > 0 {
		details = append(details, "after", why.After.String())
	}
	if paths, managers := drift.Blame(why.Drifts); len(paths) > 0 {
		details = append(details, "paths", paths, "changedBy", managers)
	}
	logger.Info("Waking the owner", details...)
}

// Rollouts tells how many owners have a place among the paced rollouts, and how many wait for a place.
func (r *Reporter) Rollouts(rolling, waiting int) {
	rollouts.WithLabelValues(r.manager, "rolling").Set(float64(rolling))
	rollouts.WithLabelValues(r.manager, "waiting").Set(float64(waiting))
}

// Took counts the duration of a pass.
func (r *Reporter) Took(duration time.Duration) { r.timer.Observe(duration.Seconds()) }

// Outcomes tells of the objects that a pass wrote, failed on or backed off from.
func (r *Reporter) Outcomes(ctx context.Context, owner ownership.Owner, outcomes iter.Seq[*Outcome]) {
	var written map[Action][]string
	for outcome := range outcomes {
		switch {
		case outcome.Err != nil:
			objectErrors.WithLabelValues(r.manager, outcome.ID.GroupKind().String()).Inc()
		case outcome.Action == Contested:
			deferredRepairs.WithLabelValues(r.manager, outcome.ID.GroupKind().String()).Inc()
			log.FromContext(ctx).Info("Backing off from a repair",
				"dependent", outcome.ID.String(), "reason", outcome.Message)
		}
		if outcome.Action.Writes() {
			writes.WithLabelValues(r.manager, outcome.ID.GroupKind().String(), string(outcome.Action)).Inc()
			if written == nil {
				written = map[Action][]string{}
			}
			written[outcome.Action] = append(written[outcome.Action], logWrite(ctx, outcome))
		}
	}
	// One Event for each action keeps a set of a thousand objects from costing a thousand more requests.
	for action, notes := range written {
		r.Event(owner, corev1.EventTypeNormal, string(action), strings.Join(notes, "; "))
	}
}

// logWrite logs a write, and returns words for its Event.
func logWrite(ctx context.Context, outcome *Outcome) string {
	note, details := outcome.ID.String(), []any{"dependent", outcome.ID.String()}
	var paths []string
	for _, change := range outcome.Changes {
		paths = append(paths, change.Path)
	}
	if len(paths) > 0 {
		note += ": " + strings.Join(paths, ", ")
		details = append(details, "paths", paths)
	}
	if managers := outcome.ChangedBy; len(managers) > 0 {
		note += " (changed by " + strings.Join(managers, ", ") + ")"
		details = append(details, "changedBy", managers)
	}
	if outcome.Action == Released {
		note += ": " + outcome.Message
		details = append(details, "reason", outcome.Message)
	}
	log.FromContext(ctx).Info(string(outcome.Action)+" a dependent", details...)
	return note
}
