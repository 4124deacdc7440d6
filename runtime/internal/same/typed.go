package predicates

import (
	"bytes"
	"maps"
	"reflect"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A comparer reports whether two values of the type that it was built for are equal.
// Unlike reflect.DeepEqual it inspects the type only once, and keeps no record of what
// it has visited, since API objects hold no cycles. An empty list or map equals a missing one.
type comparer func(a, b reflect.Value) bool

type comparerKey struct {
	object     reflect.Type
	withStatus bool
}

var comparers sync.Map // comparerKey to comparer

// equalTyped compares two objects of one Go type.
func equalTyped(a, b client.Object, d Dependent) bool {
	key := comparerKey{reflect.TypeOf(a), d.WatchStatus}
	equal, ok := comparers.Load(key)
	if !ok {
		equal, _ = comparers.LoadOrStore(key, build(key.object, d.mask()))
	}
	return equal.(comparer)(reflect.ValueOf(a), reflect.ValueOf(b))
}

func build(t reflect.Type, ignored mask) comparer {
	switch t {
	case reflect.TypeFor[[]byte]():
		return func(a, b reflect.Value) bool { return bytes.Equal(a.Bytes(), b.Bytes()) }
	case reflect.TypeFor[map[string]string]():
		return whole(maps.Equal[map[string]string, map[string]string])
	case reflect.TypeFor[corev1.ResourceList]():
		return whole(func(a, b corev1.ResourceList) bool { return maps.EqualFunc(a, b, resource.Quantity.Equal) })
	case reflect.TypeFor[time.Time](): // Its zone is shared, and filled in lazily.
		return whole(time.Time.Equal)
	}
	switch t.Kind() {
	case reflect.String:
		return func(a, b reflect.Value) bool { return a.String() == b.String() }
	case reflect.Struct:
		return buildStruct(t, ignored)
	case reflect.Pointer:
		elem := lazily(t.Elem(), ignored)
		return func(a, b reflect.Value) bool {
			if a.IsNil() || b.IsNil() {
				return a.IsNil() == b.IsNil()
			}
			return elem()(a.Elem(), b.Elem())
		}
	case reflect.Slice, reflect.Array:
		elem := lazily(t.Elem(), nil)
		return func(a, b reflect.Value) bool {
			n := a.Len()
			return n == b.Len() && (n == 0 || equalItems(a, b, elem()))
		}
	case reflect.Map:
		elem := lazily(t.Elem(), nil)
		return func(a, b reflect.Value) bool {
			n := a.Len()
			return n == b.Len() && (n == 0 || equalEntries(a, b, elem()))
		}
	case reflect.Interface, reflect.Func:
		return whole(reflect.DeepEqual)
	default:
		return reflect.Value.Equal
	}
}

// lazily puts off building a comparer, because a type may refer to itself.
func lazily(t reflect.Type, ignored mask) func() comparer {
	return sync.OnceValue(func() comparer { return build(t, ignored) })
}

// whole compares with equal. A value in an unexported field cannot be passed to it, and counts as changed.
func whole[T any](equal func(a, b T) bool) comparer {
	return func(a, b reflect.Value) bool {
		if !a.CanInterface() {
			return a.IsZero() && b.IsZero()
		}
		x, _ := reflect.TypeAssert[T](a)
		y, _ := reflect.TypeAssert[T](b)
		return equal(x, y)
	}
}

// buildStruct masks fields by their JSON names.
func buildStruct(t reflect.Type, ignored mask) comparer {
	fields := make([]comparer, t.NumField())
	for i := range fields {
		field := t.Field(i)
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			fields[i] = build(field.Type, ignored)
		case !ignored.hides(name):
			fields[i] = build(field.Type, ignored[name])
		}
	}
	return func(a, b reflect.Value) bool {
		for i, equal := range fields {
			if equal != nil && !equal(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	}
}

func equalItems(a, b reflect.Value, equal comparer) bool {
	for i := range a.Len() {
		if !equal(a.Index(i), b.Index(i)) {
			return false
		}
	}
	return true
}

func equalEntries(a, b reflect.Value, equal comparer) bool {
	for entry := a.MapRange(); entry.Next(); {
		if other := b.MapIndex(entry.Key()); !other.IsValid() || !equal(entry.Value(), other) {
			return false
		}
	}
	return true
}
