package decide

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A TakenError says that a desired object's name belongs to an object that is not the set's.
type TakenError struct {
	// Holder describes the object's owner. It is empty if the object has none.
	Holder string
}

func (e *TakenError) Error() string {
	if e.Holder == "" {
		return "it exists and is not ours: delete it, choose another name, or mark it with apply.Adopt"
	}
	return "it exists and belongs to " + e.Holder
}

// An OtherOwner is one that a live object names, and that may or may not still exist.
type OtherOwner struct {
	// ID has the object's namespace if it comes from an owner reference, which does not
	// say whether the owner is namespaced.
	ID object.ID
	// UID is empty if any object with this ID counts.
	UID types.UID
	// Holder describes it for people.
	Holder string
}

// adopt reports whether the live object is the set's, or may become so. If not, or not yet, it returns the step
// to take.
func adopt(o Object) (step Step, ours bool) {
	set, live, mayAdopt := o.Set, o.Live, o.Desired.Policy.Adopt
	proven := set.Proves(live)
	var others []OtherOwner
	ref := metav1.GetControllerOfNoCopy(live)
	if ref != nil && ref.UID != set.Owner.UID && (!proven || !set.Owner.Is(ref)) {
		others = append(others, controllerOf(live, ref))
	}
	if proof, marked := ownership.ProofOf(live); marked && !proven {
		if proof.Owner != set.Owner.Key() {
			others = append(others, OtherOwner{ID: proof.OwnerID(), Holder: proof.String()})
		} else if !mayAdopt { // Between two sets of one owner, Adopt alone settles it.
			return refuse(&TakenError{Holder: proof.String()}), false
		}
	}

	for _, other := range others {
		exists, known := o.History.OtherOwners[other]
		if exists || !mayAdopt {
			return refuse(&TakenError{Holder: other.Holder}), false
		}
		if !known {
			return Step{Kind: Probe, Probe: Question{Kind: OtherOwnerExists, OtherOwner: other}}, false
		}
	}
	if mayAdopt || proven || o.WasMember || hasTraceOf(set, live) {
		return Step{}, true
	}
	return refuse(&TakenError{}), false
}

func controllerOf(live *unstructured.Unstructured, ref *metav1.OwnerReference) OtherOwner {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	return OtherOwner{
		ID:     object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: live.GetNamespace(), Name: ref.Name},
		UID:    ref.UID,
		Holder: fmt.Sprintf("its controller, %s %s", ref.Kind, ref.Name),
	}
}

// hasTraceOf reports whether an object without the set's proof still shows that it was the set's.
func hasTraceOf(set ownership.Set, live *unstructured.Unstructured) bool {
	// A copy has our label too, but not in a field that we applied.
	labelled := set.Labels(live) && object.Annotation(live, wellknown.MemberAnnotation) == "" &&
		fields.Applied(live, set.Manager.Name) != nil
	return labelled || set.Released(live) || ownership.Controlled(live, set.Owner.UID)
}
