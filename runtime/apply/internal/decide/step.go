package decide

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
)

// A Step is one thing to do for an object. Its Kind says which other fields are set.
type Step struct {
	Kind StepKind

	// Reason explains a Wait, a Release, or a None for an object that has left the set.
	Reason string
	// Contested says that a Wait is for another writer to stop. RetryAfter is when to look again, or 0.
	Contested  bool
	RetryAfter time.Duration
	// Err explains a Refuse.
	Err error
	// Run is the state of the object's run, at a None.
	Run record.Run

	// Write says which write the step is, for the History.
	Write Write
	// Body is what a Create or an Update applies, and what a dry run sends.
	Body *unstructured.Unstructured
	// Patch is what a Release sends, and an Update that has no Body.
	Patch ownership.Patch
	// Propagation says what a Delete or a Recreate does to the object's own dependents.
	Propagation metav1.DeletionPropagation
	// CarryOver must be stored before a Recreate deletes the object.
	CarryOver record.CarryOver
	// Confirm says when the server must have confirmed the owner for the write to be sent.
	Confirm Confirmation
	// Repairs is set if the write undoes another writer's.
	Repairs *Conflict

	Probe Question
}

// A StepKind is one of the things that can be done for an object.
type StepKind int

// The first three are final.
const (
	None StepKind = iota
	Wait
	Refuse
	Create
	Update
	Probe
	// Recreate deletes the object, so that a later step creates it anew.
	Recreate
	Delete
	Release
)

// Final reports whether the pass is done with the object.
func (s Step) Final() bool { return s.Kind <= Refuse }

// A Write is one of the writes that an object can need. Each is sent at most once in a History.
type Write uint32

// The writes.
const (
	Created Write = 1 << iota
	// Prepared edits managedFields, so that the apply which follows does what is meant.
	Prepared
	// ClashTaken takes over the fields that made an apply invalid, so that the next one removes them.
	ClashTaken
	// Emptied removes the last entries of maps and lists, which an apply would turn into nulls.
	Emptied
	// Restated moves managedFields entries off a version that is no longer served.
	Restated
	Applied
	// Delegated calls the kind's Updater.
	Delegated
	// Marked restores our labels, annotations and owner reference.
	Marked
	// HandedOver gives what a recreation carried over to its own field manager.
	HandedOver
	// TTLSet lets the cluster clean up a finished Job.
	TTLSet
	// RolloutMarked takes or frees a place among the paced rollouts.
	RolloutMarked
	// Scaled gives a workload its new replicas while its other changes are queued.
	Scaled
	Deleted
	Released
)

// A Confirmation says how recently the server must have confirmed that the owner is
// alive and as the caller read it.
type Confirmation int

// The confirmations, from the weakest.
const (
	ConfirmNever Confirmation = iota
	// ConfirmInPass asks for a confirmation since the object was observed.
	ConfirmInPass
	// ConfirmInTier asks for a confirmation since the object's tier began, as everything that destroys does.
	ConfirmInTier
)

// A Question is what a Probe asks the server. It changes nothing.
type Question struct {
	Kind QuestionKind
	// Key names a dry run in the History.
	Key        string
	OtherOwner OtherOwner
}

// A QuestionKind is one of the things that a Probe can ask.
type QuestionKind int

// The questions.
const (
	// Refetch reads the object.
	Refetch QuestionKind = iota
	// OtherOwnerExists looks for another owner of the object.
	OtherOwnerExists
	// DryReplace asks whether the object could be replaced by the step's Body.
	DryReplace
	// DryCreate asks whether the step's Body could be created.
	DryCreate
	// CheckSuccessor asks whether the step's Body could take over what the object leaves behind.
	CheckSuccessor
	// WhoAmI asks for the applier's own user.
	WhoAmI
)

func refuse(err error) Step { return Step{Kind: Refuse, Err: err} }

func ask(kind QuestionKind) Step { return Step{Kind: Probe, Probe: Question{Kind: kind}} }

func patch(write Write, by string, edit ownership.Edit) Step {
	return Step{Kind: Update, Write: write, Patch: ownership.Patch{Metadata: edit, Manager: by}}
}

func destroy(kind StepKind) Step {
	return Step{Kind: kind, Write: Deleted, Propagation: metav1.DeletePropagationBackground, Confirm: ConfirmInTier}
}

// A dryRun is a probe and, once the server has been asked, its answer.
type dryRun struct {
	probe    Step
	answered bool
	err      error
}

func (h History) dryRun(kind QuestionKind, key string, body func() *unstructured.Unstructured) dryRun {
	if err, answered := h.DryRuns[key]; answered {
		return dryRun{answered: true, err: err}
	}
	return dryRun{probe: Step{Kind: Probe, Probe: Question{Kind: kind, Key: key}, Body: body()}}
}
