package drift

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Filled returns the placeholders of want that another writer has filled in live. Those values are left alone.
// A value that manager itself has set is not among them, so it is cleared when want becomes empty there.
func Filled(want *desired.Object, live *unstructured.Unstructured, manager string) (paths []object.Path) {
	if !want.Policy.Placeholders || !object.KeyValue(want.ID.GroupKind()) {
		return nil
	}
	ours := fields.Applied(live, manager)
	for _, field := range object.DataFields {
		for key, value := range object.Map(want.Enforced.Object, field) {
			held := cmp.Or(object.Map(live.Object, field)[key], "")
			if value == "" && held != "" && !ours.Has(fields.TrailTo(field, key)) {
				paths = append(paths, object.Path{{Field: field}, {Field: key}})
			}
		}
	}
	return paths
}

// Enforced returns what live must hold of want. The caller must not change it.
func Enforced(want *desired.Object, live *unstructured.Unstructured, manager string) *unstructured.Unstructured {
	filled := Filled(want, live, manager)
	if len(filled) == 0 {
		return want.Enforced
	}
	enforced := want.Enforced.DeepCopy()
	for _, path := range filled {
		path.Remove(enforced.Object)
		if field := path[0].Field; len(object.Map(enforced.Object, field)) == 0 {
			delete(enforced.Object, field)
		}
	}
	return enforced
}
