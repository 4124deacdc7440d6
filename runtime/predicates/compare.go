package predicates

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A mask names the fields that do not count. A nil entry hides the whole field.
type mask map[string]mask

var (
	// apiVersion and kind come and go with the decoder.
	withStatus    = mask{"apiVersion": nil, "kind": nil, "metadata": {"resourceVersion": nil, "managedFields": nil}}
	withoutStatus = mask{"apiVersion": nil, "kind": nil, "metadata": withStatus["metadata"], "status": nil}
)

func (d Dependent) mask() mask {
	if d.WatchStatus {
		return withStatus
	}
	return withoutStatus
}

func (m mask) hides(field string) bool {
	inner, ok := m[field]
	return ok && inner == nil
}

func (d Dependent) changed(before, after client.Object) bool {
	if before == nil || reflect.TypeOf(before) != reflect.TypeOf(after) {
		return true
	}
	switch after := after.(type) {
	case runtime.Unstructured:
		return !equalFields(before.(runtime.Unstructured).UnstructuredContent(), after.UnstructuredContent(), d.mask())
	case *metav1.PartialObjectMetadata:
		if before.GetResourceVersion() != after.ResourceVersion && (d.WatchStatus || after.Generation == 0) {
			return true
		}
	}
	return !equalTyped(before, after, d)
}

func equalFields(a, b map[string]any, ignored mask) bool {
	unmatched := len(b)
	for field := range ignored {
		if _, ok := b[field]; ok && ignored.hides(field) {
			unmatched--
		}
	}
	for field, x := range a {
		if ignored.hides(field) {
			continue
		}
		if y, ok := b[field]; !ok || !equalJSON(x, y, ignored[field]) {
			return false
		}
		unmatched--
	}
	return unmatched == 0
}

// equalJSON is reflect.DeepEqual for decoded JSON, without its allocations.
func equalJSON(a, b any, ignored mask) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && equalFields(a, b, ignored)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, func(x, y any) bool { return equalJSON(x, y, nil) })
	case string, int64, float64, bool, nil:
		return a == b
	default:
		return reflect.DeepEqual(a, b)
	}
}
