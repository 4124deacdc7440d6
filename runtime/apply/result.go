package apply

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/engine"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// An ID identifies an object, whichever version it is served in.
type ID struct {
	Group, Kind, Namespace, Name string
}

// GroupKind returns the object's kind.
func (id ID) GroupKind() schema.GroupKind { return object.ID(id).GroupKind() }

// String names the object for people, as "Deployment shop/web".
func (id ID) String() string { return object.ID(id).String() }

// A Change is one field that a write changed, or would change.
type Change struct {
	Path string
	// From and To are JSON, and empty where the field is absent. For a Secret they are "(hidden)".
	From, To string
}

// An Action is what a pass did to an object.
type Action string

// The actions.
const (
	Unchanged Action = "Unchanged"
	Created   Action = "Created"
	Updated   Action = "Updated"
	Recreated Action = "Recreated"
	Deleted   Action = "Deleted"
	Released  Action = "Released"  // it stays in the cluster, and is no longer ours
	Skipped   Action = "Skipped"   // by policy
	Waiting   Action = "Waiting"   // its turn has not come
	Contested Action = "Contested" // another writer keeps changing it, so its repair is put off
	Refused   Action = "Refused"   // see the error
)

func (a Action) writes() bool { return report.Action(a).Writes() }

// Health is how far an object is from ready. It is empty for one that is not in the cluster.
type Health string

// The states of health.
const (
	Healthy     Health = "Healthy"
	Progressing Health = "Progressing"
	Failed      Health = "Failed"
	Terminating Health = "Terminating"
)

// An Outcome is what became of one object.
type Outcome struct {
	ID     ID
	Action Action
	Health Health
	// Message explains the action or, if that needs no words, the health.
	Message string
	// Hook is the object's phase if it is a hook.
	Hook Phase
	// Step counts the waits, for a hook or a wave, that come before the action. Only [Applier.PlanAhead] sets it.
	Step int
	// RestartsPods says that the write replaces the running pods of one of Kubernetes' own workloads.
	RestartsPods bool
	// Changes lists the fields that an update or recreation changed.
	Changes []Change
	// ChangedBy names the field managers whose edits the write undid.
	ChangedBy []string
	Err       error
}

// A Rollout is how a set stands among those that restart pods for a cause other than their owner's spec.
type Rollout string

// The states of a rollout.
const (
	RolloutQueued   Rollout = "Queued"   // its changes wait for a place; drift is still repaired
	RolloutStarting Rollout = "Starting" // this pass takes a place
	RolloutUnderWay Rollout = "UnderWay" // it keeps its place until its pods are healthy
)

// A Result is what one pass did.
type Result struct {
	// Objects lists the desired objects in the order of writing, then those that leave.
	Objects []Outcome
	// Generation is the owner's.
	Generation int64
	// Paused says that nothing was done, because the owner has [PausedAnnotation].
	Paused bool
	// Rollout is empty unless the set has, or needs, a place under Options.MaxRollouts.
	Rollout Rollout
	// RolloutInput is the input of [Reload] whose change makes the set ask for a place.
	// It is zero if the rollout counts as the build's.
	RolloutInput ID
	// Err is the error that was returned with the Result.
	Err error
}

// newResult joins the errors of the outcomes with err, the pass's own error.
// troubled says that the result calls for a warning.
func newResult(generation int64, pass *engine.Pass, err error) (result Result, troubled bool) {
	result = Result{Generation: generation, Objects: make([]Outcome, 0, pass.Size())}
	var errs []error
	for from := range pass.Outcomes {
		result.Objects = append(result.Objects, Outcome{})
		to := &result.Objects[len(result.Objects)-1]
		to.ID, to.Action, to.Health, to.Hook = ID(from.ID), Action(from.Action), Health(from.Health), Phase(from.Hook)
		to.Message, to.ChangedBy, to.Step, to.RestartsPods = from.Message, from.ChangedBy, from.Step, from.RestartsPods
		for _, change := range from.Changes {
			to.Changes = append(to.Changes, Change(change))
		}
		if from.Err != nil {
			to.Err = exported(from.Err)
			errs = append(errs, &ObjectError{Object: to.ID, Err: to.Err})
		}
		troubled = troubled || to.Hook != SyncFail && (to.Action == Contested || to.Health == Failed)
	}
	result.Err = terminal.Join(append(errs, err)...)
	return result, troubled || result.Err != nil
}

// ConditionReady is the type of [Result.Condition].
const ConditionReady = "Ready"

// The reasons of [Result.Condition].
const (
	ReasonReady         = "Ready"
	ReasonProgressing   = "Progressing"
	ReasonContested     = "Contested"
	ReasonDegraded      = "Degraded"
	ReasonNameTaken     = "NameTaken"
	ReasonHookFailed    = "HookFailed"
	ReasonApplyFailed   = "ApplyFailed"
	ReasonPaused        = "Paused"
	ReasonRolloutQueued = "RolloutQueued"
)

const longestMessage = 512

// Condition returns the owner's Ready condition: true when every object is written
// and healthy, and otherwise what failed or what is awaited. Its message changes
// only when that does, and not as replicas come up.
func (r Result) Condition() metav1.Condition {
	reason, message := r.verdict()
	status := metav1.ConditionFalse
	if reason == ReasonReady {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{
		Type: ConditionReady, Status: status, ObservedGeneration: r.Generation,
		Reason: reason, Message: object.Clip(message, longestMessage),
	}
}

func (r Result) verdict() (reason, message string) {
	if r.Err != nil {
		reason = ReasonApplyFailed
		if _, taken := errors.AsType[*TakenError](r.Err); taken {
			reason = ReasonNameTaken
		} else if errors.Is(r.Err, ErrHookFailed) {
			reason = ReasonHookFailed
		}
		return reason, r.Err.Error()
	}
	if r.Paused {
		return ReasonPaused, "nothing is written while the annotation " + PausedAnnotation + " is set"
	}
	if first, more := r.find(func(o Outcome) bool { return o.Health == Failed }); first != nil {
		return ReasonDegraded, fmt.Sprintf("%s has failed: %s%s", first.ID, first.Message, more)
	}
	if first, more := r.find(func(o Outcome) bool { return o.Action == Contested }); first != nil {
		return ReasonContested, fmt.Sprintf("%s: %s%s", first.ID, first.Message, more)
	}
	if r.Rollout == RolloutQueued {
		return ReasonRolloutQueued, "a change that restarts pods waits until fewer owners are rolling out"
	}
	if first, more := r.find(Outcome.awaited); first != nil {
		if first.Health == Terminating {
			return ReasonProgressing, fmt.Sprintf("waiting for %s to be deleted%s", first.ID, more)
		}
		return ReasonProgressing, fmt.Sprintf("waiting for %s%s", first.ID, more)
	}
	if first, more := r.find(func(o Outcome) bool { return o.Action == Waiting }); first != nil {
		return ReasonProgressing, fmt.Sprintf("%s: %s%s", first.ID, first.Message, more)
	}
	return ReasonReady, "all objects are ready"
}

// awaited reports whether the pass has done its part for the object, and the cluster has not.
func (o Outcome) awaited() bool { return o.Health == Progressing || o.Health == Terminating }

// find returns the first outcome that bears on readiness and matches, and words for the rest.
func (r Result) find(matches func(Outcome) bool) (first *Outcome, more string) {
	others := 0
	for i, outcome := range r.Objects {
		switch {
		case outcome.Hook == SyncFail || !matches(outcome):
		case first == nil:
			first = &r.Objects[i]
		default:
			others++
		}
	}
	if others > 0 {
		more = fmt.Sprintf(" (and %d more)", others)
	}
	return first, more
}
