package decide

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// IsNewContent reports whether writing want over live is a change of ours, and not a repair of another writer's.
func IsNewContent(v drift.Verdict, want *desired.Object, live *unstructured.Unstructured, manager string) bool {
	if v.Outdated {
		return len(v.Drifts) == 0
	}
	// No digest covers a Secret's values, so after a restart new values show as drift.
	return len(v.Drifts) > 0 && want.ID.GroupKind() == object.Secret && !want.WrittenOnce() &&
		appliedOtherValues(want, live, manager)
}

// appliedOtherValues reports whether a live Secret has values that manager applied and that want does not have.
// Another writer would have taken a key from manager by editing it.
func appliedOtherValues(want *desired.Object, live *unstructured.Unstructured, manager string) bool {
	ours := fields.Applied(live, manager)
	for key, value := range object.Map(want.Enforced.Object, "data") {
		held := object.Map(live.Object, "data")[key]
		if cmp.Or(held, "") != value && ours.Has(fields.TrailTo("data", key)) {
			return true
		}
	}
	return false
}

// HasOthersData reports whether a writer other than manager has written data of a live ConfigMap or Secret.
func HasOthersData(live *unstructured.Unstructured, manager string) bool {
	return slices.ContainsFunc(fields.Entries(live), func(entry fields.Entry) bool {
		ownsKeys := func(field string) bool { return len(entry.Fields.Child("f:"+field)) > 0 }
		return entry.Manager != manager && slices.ContainsFunc(object.DataFields, ownsKeys)
	})
}

// Reloads reports whether the state of an input restarts a workload that has the annotation oldInputs.
func Reloads(state InputState, oldInputs string) bool {
	_, reloaded := ReloadedFor([]InputState{state}, oldInputs, "")
	return reloaded != ""
}
