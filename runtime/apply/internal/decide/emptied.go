package decide

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// An apply that removes the last entry of a map or list leaves a null in its place, although
// it sends {} or []. A built-in kind reads that as unset. A custom kind stores it, or its
// schema refuses it, as when a Go struct's resources become empty.

// emptyFirst returns the next step towards emptying such maps and lists with a patch, if body has any.
func emptyFirst(o Object, body *unstructured.Unstructured) (step Step, needed bool) {
	if object.BuiltIn(o.Desired.ID.Group) || o.History.Did(Emptied) {
		return Step{}, false
	}
	manager := o.Set.Manager.Name
	predicted := fields.Predict(o.Live, body, manager)
	removals := mergePatch(object.Map(o.Live.Object, "spec"), object.Map(predicted.Emptied.Object, "spec"))
	if len(removals) == 0 {
		return Step{}, false
	}
	// The object must stay as it is unless the apply will succeed.
	switch answer := o.History.dryRun(DryReplace, "emptied", predicted.Object.DeepCopy); {
	case !answer.answered:
		return answer.probe, true
	case answer.err != nil:
		o.History.Refusal = answer.err
		return afterRefusal(o), true
	}
	return Step{Kind: Update, Write: Emptied, Patch: ownership.Patch{Spec: removals, Manager: manager}}, true
}

// mergePatch returns the patch from before to after, which has no key that before lacks.
func mergePatch(before, after map[string]any) map[string]any {
	patch := map[string]any{}
	for key, old := range before {
		switch entries, isMap := after[key].(map[string]any); {
		case reflect.DeepEqual(old, after[key]):
		case isMap:
			patch[key] = mergePatch(object.Map(before, key), entries)
		default:
			patch[key] = after[key]
		}
	}
	return patch
}
