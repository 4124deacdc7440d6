// Package decide says what to do next for one object. Every function in it is pure.
//
// The engine asks for a step, executes it, adds the result to the object's History and
// asks again, until the step is final. Each file holds one topic: adoption, updates,
// recreation, hooks, pruning, the order of waves, and backoff.
package decide

import (
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
)

// An Object is all that is known about one desired object.
type Object struct {
	Set ownership.Set
	// Previous are the field managers whose fields become ours.
	Previous []string
	Desired  *desired.Object

	// Live is nil if the object is not in the cluster, or not known to be.
	Live *unstructured.Unstructured
	// WasRead says that the handler has read the object in this pass, and VersionRead is the
	// resourceVersion that it got. That is empty if it found no such object.
	WasRead     bool
	VersionRead string
	// WasMember says that an object with the UID of Live has been the set's.
	WasMember bool
	// Verdict compares Live with Desired, as they were before any write of History.
	Verdict drift.Verdict
	// Result is the health of Live, looking past a deletion.
	Result health.Report
	// Vanished is the object as it was last seen, if another writer has since deleted it.
	Vanished *Vanished
	// MayHaveVanished says that the object may have been deleted before this process could see it.
	MayHaveVanished bool

	// Run is the run that is due, if the object is a hook or a Job that the cluster cleans up.
	Run record.Run
	// FollowsOwnRun says that Live is the hook's finished run in another of its phases, or its [UnrecordedRun].
	FollowsOwnRun bool
	// Displaced says that this process has started Run, which the record no longer shows.
	Displaced bool
	// CarryOver is set while the object is being recreated.
	CarryOver *record.CarryOver

	Backoff Backoff
	Now     time.Time
	History History
}

// Vanished is the last state of an object that has gone.
type Vanished struct {
	Object *unstructured.Unstructured
	Result health.Report
}

// History is what the steps so far have done, and what the server has answered. It
// starts afresh whenever a write turns out to have been decided on a stale object.
type History struct {
	// Refetched says that Live was read from the server, and not from a watch.
	Refetched bool
	// Sent has a bit for each kind of write that has succeeded.
	Sent Write
	// Declined says that the kind's Updater left the update to the applier.
	Declined bool
	// Refusal is the server's answer to the last write, if that was an apply and failed.
	Refusal error

	// OtherOwners says, for each that has been looked for, whether it exists.
	OtherOwners map[OtherOwner]bool
	// DryRuns holds the answer to each dry run since the last write, by the key of its probe.
	DryRuns map[string]error
	// Self is the user that the applier's requests are made as.
	Self *authenticationv1.UserInfo
}

// Did reports whether any of these kinds of write has succeeded.
func (h History) Did(writes Write) bool { return h.Sent&writes != 0 }

// UnwatchedRetry is how often to look at an object that is waited for, and that no watch of ours sees.
const UnwatchedRetry = 5 * time.Second

// Next returns the step that brings o nearer to its desired state.
func Next(o Object) Step {
	if o.Live != nil && o.History.Sent == 0 {
		if step, ours := adopt(o); !ours {
			return step
		}
	}
	step := converge(o)
	if step.Kind == Wait && step.RetryAfter == 0 && o.Live != nil && !o.Set.Labels(o.Live) {
		step.RetryAfter = UnwatchedRetry
	}
	// The garbage collector strips references when their owner is deleted with --cascade=orphan.
	if step.Kind == Update && o.Desired.Controlled && !ownership.Controlled(o.Live, o.Set.Owner.UID) {
		step.Confirm = max(step.Confirm, ConfirmInPass)
	}
	return step
}

func converge(o Object) Step {
	switch {
	case o.Desired.Policy.Hook != "":
		return runHook(o)
	case o.Desired.RunsOnce():
		return runJob(o)
	}
	return write(o)
}

func write(o Object) Step {
	switch {
	case o.Live == nil:
		return create(o, o.Desired.Content)
	case object.Terminating(o.Live):
		return Step{Kind: Wait}
	}
	return update(o)
}

func create(o Object, body *unstructured.Unstructured) Step {
	step := Step{Kind: Create, Write: Created, Body: body}
	// The garbage collector may have deleted the object with its owner, whose own watch has yet to say so.
	if o.Vanished != nil || o.MayHaveVanished {
		step.Confirm = ConfirmInPass
	}
	switch {
	case o.Desired.Policy.Hook != "":
	case o.CarryOver != nil:
		step.Body = replacement(o, *o.CarryOver)
	case o.Vanished != nil:
		return o.repairing(Conflict{}, step)
	}
	return step
}
