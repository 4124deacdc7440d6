package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

// longestNote is the server's limit for the text of an Event.
const longestNote = 1024

func (a *Applier) explainWake(logger logr.Logger, why live.Wake) {
	wakeUps.WithLabelValues(a.manager.Name, why.Object.GroupKind().String(), string(why.Cause)).Inc()
	details := []any{"owner", why.Owner.String(), "dependent", why.Object.String(), "cause", string(why.Cause)}
	if paths, managers := blame(why.Drifts); len(paths) > 0 {
		details = append(details, "paths", paths, "changedBy", managers)
	}
	logger.Info("Waking the owner", details...)
}

func blame(drifts []drift.Drift) (paths, managers []string) {
	for _, d := range drifts {
		paths = append(paths, d.Path)
		if d.Manager != "" && !slices.Contains(managers, d.Manager) {
			managers = append(managers, d.Manager)
		}
	}
	return paths, managers
}

// explain tells of a pass in metrics and, if it wrote or failed, in the log and in Events.
func (p *pass) explain(ctx context.Context, result Result, took time.Duration) {
	p.timer.Observe(took.Seconds())

	var written map[Action][]string
	var contested []string
	for _, outcome := range result.Objects {
		switch kind := outcome.ID.GroupKind(); {
		case outcome.Err != nil:
			objectErrors.WithLabelValues(p.manager.Name, kind.String()).Inc()
		case outcome.Action == Contested:
			deferredRepairs.WithLabelValues(p.manager.Name, kind.String()).Inc()
			contested = append(contested, fmt.Sprintf("%s: %s", outcome.ID, outcome.Message))
		}
		if outcome.Action.writes() {
			writes.WithLabelValues(p.manager.Name, outcome.ID.GroupKind().String(), string(outcome.Action)).Inc()
			if written == nil {
				written = map[Action][]string{}
			}
			written[outcome.Action] = append(written[outcome.Action], p.explainWrite(ctx, outcome))
		}
	}
	// One Event for each action keeps a set of a thousand objects from costing a thousand more requests.
	for action, notes := range written {
		p.event(corev1.EventTypeNormal, string(action), strings.Join(notes, "; "))
	}
	p.explainTrouble(ctx, result, contested)
}

// explainWrite logs a write, and returns words for its Event.
func (p *pass) explainWrite(ctx context.Context, outcome Outcome) string {
	note, details := outcome.ID.String(), []any{"dependent", outcome.ID.String()}
	var paths []string
	for _, change := range outcome.Changes {
		paths = append(paths, change.Path)
	}
	if len(paths) > 0 {
		note, details = note+": "+strings.Join(paths, ", "), append(details, "paths", paths)
	}
	if managers := outcome.ChangedBy; len(managers) > 0 {
		note, details = note+" (changed by "+strings.Join(managers, ", ")+")", append(details, "changedBy", managers)
	}
	if outcome.Action == Released {
		note, details = note+": "+outcome.Message, append(details, "reason", outcome.Message)
	}
	log.FromContext(ctx).Info(string(outcome.Action)+" a dependent", details...)
	return note
}

// explainTrouble warns of a failure or a fight once, and not in every pass that finds it still there.
func (p *pass) explainTrouble(ctx context.Context, result Result, contested []string) {
	var reason, note string
	switch {
	case errors.Is(result.Err, errOwnerGone), errors.Is(result.Err, errOwnerStale), ctx.Err() != nil:
		return
	case len(contested) > 0 && result.Err == nil:
		reason, note = ReasonContested, strings.Join(contested, "; ")
		log.FromContext(ctx).Info("Backing off from a fight", "over", contested)
	case result.Err != nil || slices.ContainsFunc(result.Objects, func(o Outcome) bool { return o.Health == Failed && o.Hook == "" }):
		reason, note = result.verdict()
	}
	if note != "" && note != p.memory.Failure {
		p.event(corev1.EventTypeWarning, reason, note)
	}
	p.memory.Failure = note
}

func (p *pass) event(kind, reason, note string) {
	owner := &corev1.ObjectReference{
		APIVersion: p.set.Owner.APIVersion, Kind: p.set.Owner.Kind, Namespace: p.set.Owner.Namespace, Name: p.set.Owner.Name, UID: p.set.Owner.UID,
	}
	// The recorder folds Events that differ only in their note into one, so the action carries a hash of it.
	p.recorder.Eventf(owner, nil, kind, reason, "Apply-"+object.Hash(note)[:8], "%s", plan.Clip(note, longestNote))
}
