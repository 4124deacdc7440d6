package decide

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A MarkedWorkload is a workload whose labels show that its owner has a place among the paced rollouts.
type MarkedWorkload struct {
	ID    object.ID
	Place Place
	// Set is the hash of the workload's set.
	Set string
	// Referenced says that the workload has a controller reference, which it loses when it is orphaned.
	Referenced bool
	// Healthy is by the built-in rules, since a watch must not wait for a user's func.
	Healthy bool
	Pods    Pods
}

// MarkOf returns false unless live is a proved member of a set, with the rollout label of the set's owner.
// A copy of a workload has the label too.
func MarkOf(live *unstructured.Unstructured) (MarkedWorkload, bool) {
	id := object.IDOf(live)
	proof, proved := ownership.ProofOf(live)
	owner := ownership.Owner{ID: proof.OwnerID()}
	if !proved || !IsPaced(id.GroupKind()) || object.Label(live, wellknown.RolloutLabel) != owner.Hash() {
		return MarkedWorkload{}, false
	}
	return MarkedWorkload{
		ID:         id,
		Place:      Place{Owner: owner.ID, Cause: Cause(object.Label(live, wellknown.RolloutCauseLabel))},
		Set:        object.Label(live, wellknown.SetLabel),
		Referenced: metav1.GetControllerOfNoCopy(live) != nil,
		Healthy:    health.Rules{}.Of(live).State == health.Healthy,
		Pods:       PodsOf(live),
	}, true
}

// Mark returns the step that gives a workload the labels which hold its owner's place.
func Mark(set ownership.Set, live *unstructured.Unstructured, cause Cause) Step {
	if live == nil || !set.Proves(live) {
		return Step{Kind: None}
	}
	if mark, marked := MarkOf(live); marked && mark.Place.Cause == cause {
		return Step{Kind: None}
	}
	edit := WithoutMark()
	edit.Labels[wellknown.RolloutLabel] = new(set.Owner.Hash())
	if cause != Build {
		edit.Labels[wellknown.RolloutCauseLabel] = new(string(cause))
	}
	return patch(RolloutMarked, set.Manager.RolloutManager(), edit)
}

// Unmark returns the step that takes those labels off.
func Unmark(set ownership.Set, live *unstructured.Unstructured) Step {
	if live == nil || !set.Proves(live) || object.Label(live, wellknown.RolloutLabel) == "" {
		return Step{Kind: None}
	}
	return patch(RolloutMarked, set.Manager.RolloutManager(), WithoutMark())
}

// WithoutMark returns the edit that removes the labels of a place.
func WithoutMark() ownership.Edit {
	return ownership.Edit{Labels: map[string]*string{wellknown.RolloutLabel: nil, wellknown.RolloutCauseLabel: nil}}
}

// Succeeds reports whether a workload may be the replacement of a marked workload that is to be
// pruned: whether it was created since that workload was marked.
func Succeeds(manager ownership.Manager, workload, leaving *unstructured.Unstructured) bool {
	var markedAt time.Time
	for _, entry := range leaving.GetManagedFields() {
		if entry.Manager == manager.RolloutManager() && entry.Time != nil {
			markedAt = entry.Time.Time
		}
	}
	return !workload.GetCreationTimestamp().Time.Before(markedAt)
}
