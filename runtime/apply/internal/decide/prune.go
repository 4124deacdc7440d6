package decide

import (
	"cmp"
	"errors"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// ErrEmptySet is the refusal of a set that applies nothing and would prune.
var ErrEmptySet = errors.New("the desired set is empty and would prune everything; call Delete if that is meant")

// Sustains reports whether e keeps its set from counting as empty.
func Sustains(e *desired.Entry) bool { return e.Applied() && e.Policy.Hook != object.SyncFail }

// Prune returns the step for a member that is no longer desired, and was observed with
// this UID. cascade is that of the owner's deletion, if it is being deleted.
func Prune(set ownership.Set, uid types.UID, live *unstructured.Unstructured, cascade ownership.Cascade) Step {
	if live == nil || live.GetUID() != uid || !set.Labels(live) || !set.Proves(live) {
		return Step{Kind: None, Reason: "it is no longer the set's"}
	}
	reason := releaseReason(set, live, true)
	switch {
	case cascade == ownership.CascadeOrphan:
		reason = "its owner was deleted with --cascade=orphan"
	case cascade == ownership.CascadeUnknown && !set.MayRefer(object.IDOf(live)):
		reason = cmp.Or(reason, "its owner may have been deleted with --cascade=orphan")
	}
	switch {
	case reason != "":
		return Step{Kind: Release, Write: Released, Reason: reason, Confirm: ConfirmInTier, Patch: ownership.Patch{Metadata: set.Release(live), Manager: set.Manager.Name}}
	case object.Terminating(live):
		return Step{Kind: None}
	}
	return destroy(Delete)
}

// releaseReason says why a member must not be deleted, or returns "". needsReference says
// that the loss of its owner reference is such a reason.
func releaseReason(set ownership.Set, live *unstructured.Unstructured, needsReference bool) string {
	policy := object.LivePolicy(live)
	switch ref := metav1.GetControllerOfNoCopy(live); {
	case policy.Keep:
		return "it is marked Keep"
	case object.OutlivesSet(live, policy):
		return "it holds data and is not marked Disposable"
	case ref != nil && !set.Owner.Is(ref):
		return "another controller has taken it"
	case ref == nil && needsReference && !policy.RunsAtTeardown() && set.MayRefer(object.IDOf(live)):
		return "its owner reference was removed"
	}
	return ""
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
