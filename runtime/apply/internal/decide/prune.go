package decide

import (
	"errors"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// ErrEmptySet is the refusal of a set that applies nothing and would prune.
var ErrEmptySet = errors.New("the desired set is empty and would prune everything; call Delete if that is meant")

// Sustains reports whether e keeps its set from counting as empty.
func Sustains(e *desired.Entry) bool { return e.Applied() && e.Policy.Hook != object.SyncFail }

// A Removal is the circumstances in which a member leaves its set.
type Removal struct {
	// OwnerGoes says that the owner is being deleted, and Cascade how.
	OwnerGoes bool
	Cascade   ownership.Cascade
	// Unsaved says that a PreDelete hook, which may have been the member's backup, could not run.
	Unsaved bool
}

// Prune returns the step for a member that is no longer desired, and was observed with this UID.
func Prune(set ownership.Set, uid types.UID, live *unstructured.Unstructured, removal Removal) Step {
	if live == nil || live.GetUID() != uid || !set.Labels(live) || !set.Proves(live) {
		return Step{Kind: None, Reason: "it is no longer the set's"}
	}
	holdsCarryOver := object.Annotation(live, wellknown.CarryOverAnnotation) != ""
	if removal.OwnerGoes && holdsCarryOver && object.NeededBy(live) == object.NeededByData {
		// Its labels stay, by which the next owner finds it and finishes the recreation.
		return Step{Kind: None, Reason: "it holds the only copy of a Secret that was being recreated"}
	}
	if reason := releaseReason(set, live, removal); reason != "" {
		release := ownership.Patch{Metadata: set.Release(live), Manager: set.Manager.Name}
		return Step{Kind: Release, Write: Released, Reason: reason, Confirm: ConfirmInTier, Patch: release}
	}
	if object.Terminating(live) {
		return Step{Kind: None}
	}
	return destroy(Delete)
}

// releaseReason says why a member that leaves its set is not deleted, or returns "".
func releaseReason(set ownership.Set, live *unstructured.Unstructured, removal Removal) string {
	if removal.Cascade == ownership.CascadeOrphan {
		return "its owner was deleted with --cascade=orphan"
	}
	policy := ownership.LivePolicy(live)
	if reason := protection(set, live, policy, true); reason != "" {
		return reason
	}
	switch {
	case object.NeededBy(live) == object.NeededByData && !policy.Disposable:
		return "its values exist nowhere else, and the set's data stays"
	case removal.Unsaved:
		return "its owner's PreDelete hooks could not run"
	case removal.Cascade == ownership.CascadeUnknown && withoutReference(set, live):
		return "its owner may have been deleted with --cascade=orphan"
	}
	return ""
}

// protection says why a member with this policy must never be deleted, or returns "". needsReference says that the
// loss of its owner reference is such a reason.
func protection(set ownership.Set, live *unstructured.Unstructured, policy object.Policy, needsReference bool) string {
	ref := metav1.GetControllerOfNoCopy(live)
	switch {
	case policy.Keep:
		return "it is marked Keep"
	case object.OutlivesSet(live, policy):
		return "it holds data and is not marked Disposable"
	case ref != nil && !set.Owner.Is(ref):
		return "another controller has taken it"
	case ref == nil && needsReference && !policy.RunsAtTeardown() && !withoutReference(set, live):
		return "its owner reference was removed"
	}
	return ""
}

// withoutReference reports whether the member was applied with no owner reference, so that the lack shows nothing.
func withoutReference(set ownership.Set, live *unstructured.Unstructured) bool {
	return !set.MayRefer(object.IDOf(live)) || object.NeededBy(live) != ""
}

// NeedsFinalizer reports whether the garbage collector alone would get the teardown of members,
// which are in order, wrong: by missing one, by leaving one tied to us, or by ignoring the order.
func NeedsFinalizer(members iter.Seq2[Rank, *desired.Summary]) bool {
	var previous Rank
	hasPrevious := false
	for rank, member := range members {
		switch {
		case !member.Controlled:
			return true
		case member.Policy.Hook != "": // Nothing runs on a hook, so it may go at any time.
		case hasPrevious && !previous.SameWave(rank):
			return true
		default:
			previous, hasPrevious = rank, true
		}
	}
	return false
}
