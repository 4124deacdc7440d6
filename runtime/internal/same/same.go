// Package same tells whether API objects are the same, several times faster than
// reflect.DeepEqual: it inspects each type once, and keeps no record of what it has
// visited, since API objects hold no cycles.
package same

import (
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
)

// A Mask names, by their JSON names, the fields that do not count. A nil entry hides the whole field.
type Mask map[string]Mask

// Hides reports whether nothing in field counts.
func (m Mask) Hides(field string) bool {
	inner, ok := m[field]
	return ok && inner == nil
}

// A Test compares objects. It is safe for concurrent use.
type Test struct {
	Ignore Mask

	comparers sync.Map // reflect.Type to comparer
}

// Equal reports whether a and b, typed or unstructured, are pointers of one type to equal content.
func (t *Test) Equal(a, b any) bool {
	goType := reflect.TypeOf(a)
	if goType == nil || goType != reflect.TypeOf(b) || goType.Kind() != reflect.Pointer {
		return false
	}
	if a, ok := a.(runtime.Unstructured); ok {
		return equalFields(a.UnstructuredContent(), b.(runtime.Unstructured).UnstructuredContent(), t.Ignore)
	}
	equal, ok := t.comparers.Load(goType)
	if !ok {
		equal, _ = t.comparers.LoadOrStore(goType, build(goType.Elem(), t.Ignore))
	}
	x, y := reflect.ValueOf(a).UnsafePointer(), reflect.ValueOf(b).UnsafePointer()
	return x == y || x != nil && y != nil && equal.(comparer)(x, y)
}
