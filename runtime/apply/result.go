package apply

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

// An ID identifies an object by its Group, Kind, Namespace and Name.
type ID = object.ID

// A Change is one field that a write changed: its Path, and its value From and To,
// as JSON. A value is empty where the field is absent, and "(hidden)" for a Secret.
type Change = drift.Change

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

func (a Action) writes() bool {
	return a == Created || a == Updated || a == Recreated || a == Deleted || a == Released
}

// Health is how far an object is from ready. It is empty for one that is not in the cluster.
type Health = health.State

// The states of health.
const (
	Healthy     = health.Healthy
	Progressing = health.Progressing
	Failed      = health.Failed
	Terminating = health.Terminating
)

// A HealthFunc takes a copy of a live object, as *unstructured.Unstructured, and
// returns its Health and a message that says why. It must be quick and send no request.
type HealthFunc = health.Func

// An Outcome is what became of one object.
type Outcome struct {
	ID     ID
	Action Action
	Health Health
	// Message explains the action or, if that needs no words, the health.
	Message string
	// Hook is the object's phase if it is a hook.
	Hook Phase
	// Changes lists the fields that an update or recreation changed.
	Changes []Change
	// ChangedBy names the field managers whose edits the write undid.
	ChangedBy []string
	Err       error
}

// A Result is what one pass did.
type Result struct {
	// Objects lists the desired objects in the order of writing, then those that leave.
	Objects []Outcome
	// Generation is the owner's.
	Generation int64
	// Err is the error that was returned with the Result.
	Err error
}

// ConditionReady is the type of [Result.Condition].
const ConditionReady = "Ready"

// The reasons of [Result.Condition].
const (
	ReasonReady       = "Ready"
	ReasonProgressing = "Progressing"
	ReasonContested   = "Contested"
	ReasonDegraded    = "Degraded"
	ReasonNameTaken   = "NameTaken"
	ReasonHookFailed  = "HookFailed"
	ReasonApplyFailed = "ApplyFailed"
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
		Reason: reason, Message: plan.Clip(message, longestMessage),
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
	if first, more := r.find(func(o Outcome) bool { return o.Health == Failed }); first != nil {
		return ReasonDegraded, fmt.Sprintf("%s has failed: %s%s", first.ID, first.Message, more)
	}
	if first, more := r.find(func(o Outcome) bool { return o.Action == Contested }); first != nil {
		return ReasonContested, fmt.Sprintf("%s: %s%s", first.ID, first.Message, more)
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
