package decide

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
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

// claim reports whether the set may write to the live object. If not, or not yet, it returns the step to take.
func claim(o Object) (step Step, ours bool) {
	set, live := o.Set, o.Live
	proven := set.Proves(live)
	var others []OtherOwner
	if ref := metav1.GetControllerOfNoCopy(live); ref != nil && ref.UID != set.Owner.UID && (!proven || !set.Owner.Is(ref)) {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		others = append(others, OtherOwner{
			ID:  object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: live.GetNamespace(), Name: ref.Name},
			UID: ref.UID, Holder: fmt.Sprintf("its controller, %s %s", ref.Kind, ref.Name),
		})
	}
	if proof, marked := ownership.ProofOf(live); marked && !proven {
		if proof.Owner != set.Owner.Key() {
			others = append(others, OtherOwner{ID: proof.OwnerID(), Holder: proof.String()})
		} else if !o.Desired.Policy.Adopt { // Between two sets of one owner, Adopt alone settles it.
			return refuse(&TakenError{Holder: proof.String()}), false
		}
	}

	for _, other := range others {
		switch exists, known := o.History.OtherOwners[other]; {
		case exists || !o.Desired.Policy.Adopt:
			return refuse(&TakenError{Holder: other.Holder}), false
		case !known:
			return Step{Kind: Probe, Probe: Question{Kind: OtherOwnerExists, OtherOwner: other}}, false
		}
	}
	// A copy has our label too, but not in a field that we applied.
	labelled := set.Labels(live) && object.Annotation(live, wellknown.MemberAnnotation) == "" && fields.Applied(live, set.Manager.Name) != nil
	if o.Desired.Policy.Adopt || proven || o.WasMember || labelled || set.Released(live) || ownership.Controlled(live, set.Owner.UID) {
		return Step{}, true
	}
	return refuse(&TakenError{}), false
}

// KeptByOthers reports whether live is marked Keep, and will stay so when manager has written want.
func KeptByOthers(want *desired.Summary, live *unstructured.Unstructured, manager string) bool {
	return object.MarkedKeep(live) && (want.WrittenOnce() || !fields.OwnsAlone(live, manager, object.Annotations.Child(wellknown.KeepAnnotation)))
}
