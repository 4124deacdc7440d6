package same

import (
	"bytes"
	"maps"
	"reflect"
	"sync"
	"time"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A comparer reports whether two pointers lead to equal values of the type that it
// was built for. Reaching a field through reflect would cost more than comparing it.
type comparer func(a, b unsafe.Pointer) bool

// common has the types that API objects are mostly made of.
var common = map[reflect.Type]comparer{
	reflect.TypeFor[[]byte]():              as(equalBytes),
	reflect.TypeFor[map[string]string]():   mapOf[map[string]string](func(a, b string) bool { return a == b }),
	reflect.TypeFor[map[string][]byte]():   mapOf[map[string][]byte](equalBytes),
	reflect.TypeFor[corev1.ResourceList](): mapOf[corev1.ResourceList](resource.Quantity.Equal),
	reflect.TypeFor[time.Time]():           as(time.Time.Equal), // Its zone is shared, and filled in lazily.
}

func build(t reflect.Type, ignored Mask) comparer {
	if equal := common[t]; equal != nil {
		return equal
	}
	switch t.Kind() {
	case reflect.String:
		return identical[string]
	case reflect.Bool:
		return identical[bool]
	case reflect.Int32:
		return identical[int32]
	case reflect.Int64:
		return identical[int64]
	case reflect.Struct:
		return buildStruct(t, ignored)
	case reflect.Pointer:
		return buildPointer(t, ignored)
	case reflect.Slice:
		return buildSlice(t)
	}
	return func(a, b unsafe.Pointer) bool {
		x, y := reflect.NewAt(t, a), reflect.NewAt(t, b)
		return x.Elem().IsZero() && y.Elem().IsZero() || reflect.DeepEqual(x.Interface(), y.Interface())
	}
}

func identical[T comparable](a, b unsafe.Pointer) bool { return *(*T)(a) == *(*T)(b) }

func as[T any](equal func(a, b T) bool) comparer {
	return func(a, b unsafe.Pointer) bool { return equal(*(*T)(a), *(*T)(b)) }
}

func equalBytes(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func mapOf[M ~map[K]V, K comparable, V any](equal func(a, b V) bool) comparer {
	return as(func(a, b M) bool { return a == nil && b == nil || a != nil && b != nil && maps.EqualFunc(a, b, equal) })
}

func buildStruct(t reflect.Type, ignored Mask) comparer {
	type member struct {
		place
		equal comparer
	}
	var members []member
	for _, f := range flatten(t, 0, ignored) {
		members = append(members, member{f.place, build(f.goType, f.ignored)})
	}
	return func(a, b unsafe.Pointer) bool {
		for _, m := range members {
			if (!m.unset(a) || !m.unset(b)) && !m.equal(unsafe.Add(a, m.offset), unsafe.Add(b, m.offset)) {
				return false
			}
		}
		return true
	}
}

func buildPointer(t reflect.Type, ignored Mask) comparer {
	elem := lazily(t.Elem(), ignored)
	return func(a, b unsafe.Pointer) bool {
		x, y := *(*unsafe.Pointer)(a), *(*unsafe.Pointer)(b)
		return x == y || x != nil && y != nil && elem()(x, y)
	}
}

func buildSlice(t reflect.Type) comparer {
	elem, size := lazily(t.Elem(), nil), t.Elem().Size()
	return func(a, b unsafe.Pointer) bool {
		x, y := *(*[]byte)(a), *(*[]byte)(b) // Every slice has the same header.
		if len(x) != len(y) || (x == nil) != (y == nil) {
			return false
		}
		for i := range uintptr(len(x)) {
			if !elem()(unsafe.Add(unsafe.Pointer(&x[0]), i*size), unsafe.Add(unsafe.Pointer(&y[0]), i*size)) {
				return false
			}
		}
		return true
	}
}

// lazily puts off building a comparer, because a type may refer to itself.
func lazily(t reflect.Type, ignored Mask) func() comparer {
	return sync.OnceValue(func() comparer { return build(t, ignored) })
}
