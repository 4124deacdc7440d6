package plan

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A TakenError says that a desired object's name belongs to an object that is not
// the set's. Nothing was written to that object.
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

// A Rival is another owner of an object.
type Rival struct {
	// ID has the object's namespace if the rival is named by an owner reference,
	// which does not say whether it is namespaced.
	ID object.ID
	// UID is empty if any object with this ID is the rival.
	UID types.UID
	// Taken is the error to report if the rival is still there.
	Taken *TakenError
}

// Claim decides whether set may write desired over live. It may if the error is
// nil and none of the returned rivals exists. known says that live is, by its
// UID, an object which was the set's.
func Claim(set member.Set, desired *object.Desired, live *unstructured.Unstructured, known bool) ([]Rival, error) {
	proven := set.Proves(live)
	proof, marked := member.ProofOf(live)
	controller := metav1.GetControllerOfNoCopy(live)

	var rivals []Rival
	if controller != nil && controller.UID != set.Owner.UID && (!proven || !set.Owner.Is(controller)) {
		kind := schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind)
		rivals = append(rivals, Rival{
			ID:    object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: live.GetNamespace(), Name: controller.Name},
			UID:   controller.UID,
			Taken: &TakenError{Holder: fmt.Sprintf("its controller, %s %s", controller.Kind, controller.Name)},
		})
	}
	if marked && !proven {
		// Between two sets of one owner, Adopt alone settles it.
		taken := &TakenError{Holder: proof.String()}
		if proof.Owner != set.Owner.Key() {
			rivals = append(rivals, Rival{ID: proof.OwnerID(), Taken: taken})
		} else if !desired.Policy.Adopt {
			return nil, taken
		}
	}

	// A copy has our label too, but not in a field that we applied.
	labelled := set.Labels(live) && object.Annotation(live, object.MemberAnnotation) == "" && drift.Applied(live, set.Manager.Name) != nil
	switch {
	case desired.Policy.Adopt:
		return rivals, nil
	case len(rivals) > 0:
		return nil, rivals[0].Taken
	case proven, known, labelled, member.Controlled(live, set.Owner.UID):
		return nil, nil
	}
	return nil, &TakenError{}
}
