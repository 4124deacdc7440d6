package predicates

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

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
	return !equalStructs(reflect.ValueOf(before), reflect.ValueOf(after), d.mask())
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

// equalStructs compares two values of one type, masking fields by their JSON names.
func equalStructs(a, b reflect.Value, ignored mask) bool {
	a, b = reflect.Indirect(a), reflect.Indirect(b)
	if ignored == nil || a.Kind() != reflect.Struct || b.Kind() != reflect.Struct {
		return equalValues(a, b)
	}
	for i, name := range jsonNames(a.Type()) {
		inner := ignored[name]
		if name == inlined {
			inner = ignored
		}
		if !ignored.hides(name) && !equalStructs(a.Field(i), b.Field(i), inner) {
			return false
		}
	}
	return true
}

// equalValues is reflect.DeepEqual for API types. They hold no cycles, so it needs
// no record of what it has visited, and an empty list or map equals a missing one.
func equalValues(a, b reflect.Value) bool {
	if a.Kind() != b.Kind() {
		return false
	}
	switch a.Kind() {
	case reflect.Struct:
		if equal, ok := equalInstants(a, b); ok {
			return equal
		}
		for i := range a.NumField() {
			if !equalValues(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Pointer:
		return equalValues(a.Elem(), b.Elem())
	case reflect.Interface:
		if !a.IsNil() && !b.IsNil() && a.Elem().Type() != b.Elem().Type() {
			return false
		}
		return equalValues(a.Elem(), b.Elem())
	case reflect.Slice, reflect.Array:
		return a.Len() == b.Len() && equalItems(a, b)
	case reflect.Map:
		return a.Len() == b.Len() && (a.Len() == 0 || equalEntries(a, b))
	case reflect.Func:
		return a.IsNil() && b.IsNil()
	default:
		return a.Equal(b)
	}
}

func equalItems(a, b reflect.Value) bool {
	if a.Kind() == reflect.Slice && a.Type().Elem().Kind() == reflect.Uint8 {
		return string(a.Bytes()) == string(b.Bytes())
	}
	for i := range a.Len() {
		if !equalValues(a.Index(i), b.Index(i)) {
			return false
		}
	}
	return true
}

func equalEntries(a, b reflect.Value) bool {
	if a.Type() == stringMap && a.CanInterface() {
		return maps.Equal(a.Interface().(map[string]string), b.Interface().(map[string]string))
	}
	for entry := a.MapRange(); entry.Next(); {
		if !equalValues(entry.Value(), b.MapIndex(entry.Key())) {
			return false
		}
	}
	return true
}

// equalInstants keeps the walk out of a time's zone, which is shared and filled in lazily.
func equalInstants(a, b reflect.Value) (equal, ok bool) {
	if a.Type() != timeType || !a.CanInterface() {
		return false, false
	}
	x, _ := reflect.TypeAssert[time.Time](a)
	y, _ := reflect.TypeAssert[time.Time](b)
	return x.Equal(y), true
}

var (
	stringMap = reflect.TypeFor[map[string]string]()
	timeType  = reflect.TypeFor[time.Time]()
)

// inlined is the JSON name of an embedded struct whose fields belong to its parent.
const inlined = ",inline"

var namesByType sync.Map // reflect.Type to []string

func jsonNames(t reflect.Type) []string {
	if names, ok := namesByType.Load(t); ok {
		return names.([]string)
	}
	var names []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			name = inlined
		}
		names = append(names, name)
	}
	namesByType.Store(t, names)
	return names
}
