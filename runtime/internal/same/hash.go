package same

import (
	"fmt"
	"hash/maphash"
	"math"
	"reflect"
	"sync"
	"time"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Sum stands for an object's Go type and content, within one process. Two objects
// that differ have one Sum by a chance of 1 in 2^64, which no input can improve on,
// since the seed is random.
type Sum uint64

// Then returns the Sum of what s stands for, followed by what next does.
func (s Sum) Then(next Sum) Sum { return Sum(mix(uint64(s), uint64(next))) }

// Texts returns the Sum of a list of strings.
func Texts(texts ...string) (sum Sum) {
	for _, text := range texts { // Through hashList, texts would be moved to the heap.
		sum = sum.Then(Sum(hashText(text)))
	}
	return sum
}

// Entries returns the Sum of labels or annotations.
func Entries(entries map[string]string) Sum { return Sum(hashMap(entries, hashText)) }

// MaxDepth is how deeply an object may nest.
const MaxDepth = 1000

// ErrTooDeep is the refusal of an object that nests more deeply, as one with a cycle does.
var ErrTooDeep = fmt.Errorf("it nests more deeply than the limit of %d levels", MaxDepth)

// Hash returns the Sum of obj, which lets a caller recognise it without keeping a copy.
// Its only error is [ErrTooDeep].
func Hash(obj runtime.Object) (sum Sum, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case tooDeep:
			err = ErrTooDeep
		default:
			panic(cause)
		}
	}()
	if obj, ok := obj.(runtime.Unstructured); ok {
		return Sum(hashAny(obj.UnstructuredContent(), 0)), nil
	}
	return Sum(hashTyped(obj, 0)), nil
}

// tooDeep is the panic that ends the whole walk. Skipping only the deep branch would
// take exponential time on a value with two cycles.
type tooDeep struct{}

func deeper(depth int) int {
	if depth > MaxDepth {
		panic(tooDeep{})
	}
	return depth + 1
}

var seed = maphash.MakeSeed()

func mix(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

// Tags keep apart values of different types that have the same bits.
const (
	tagText = iota + 1
	tagWhole
	tagReal
	tagList
	tagMap
	tagPointer
)

func hashAny(value any, depth int) uint64 {
	depth = deeper(depth)
	switch value := value.(type) {
	case nil:
		return 0
	case string:
		return maphash.String(seed, value) + tagText
	case int64:
		return mix(tagWhole, uint64(value))
	case float64:
		return mix(tagReal, math.Float64bits(value))
	case []any:
		return tagList + hashList(value, func(item any) uint64 { return hashAny(item, depth) })
	case map[string]any:
		return tagMap + hashMap(value, func(field any) uint64 { return hashAny(field, depth) })
	}
	return hashTyped(value, depth)
}

func hashList[T any](list []T, hash func(T) uint64) uint64 {
	if list == nil {
		return 0
	}
	sum := uint64(tagList)
	for _, item := range list {
		sum = mix(sum, hash(item))
	}
	return sum
}

// hashMap adds its entries up, since they come in any order.
func hashMap[M ~map[K]V, K ~string, V any](entries M, hash func(V) uint64) uint64 {
	if entries == nil {
		return 0
	}
	sum := uint64(tagMap)
	for key, value := range entries {
		sum += mix(maphash.String(seed, string(key)), hash(value))
	}
	return sum
}

// A hasher takes a pointer to a value of the type that it was built for. Most fields
// are unset, and cost next to nothing, because it returns 0 for those.
type hasher func(p unsafe.Pointer, depth int) uint64

var hashers sync.Map // reflect.Type to hasher

func hashTyped(value any, depth int) uint64 {
	v := reflect.ValueOf(value)
	kind := maphash.Comparable(seed, v.Type())
	if v.Kind() != reflect.Pointer {
		holder := reflect.New(v.Type())
		holder.Elem().Set(v)
		v = holder
	}
	if v.IsNil() {
		return kind
	}
	return mix(kind, hasherOf(v.Type().Elem())(v.UnsafePointer(), depth))
}

func hasherOf(t reflect.Type) hasher {
	hash, ok := hashers.Load(t)
	if !ok {
		hash, _ = hashers.LoadOrStore(t, buildHasher(t))
	}
	return hash.(hasher)
}

func buildHasher(t reflect.Type) hasher {
	switch t {
	case reflect.TypeFor[[]byte]():
		return by(hashBytes)
	case reflect.TypeFor[map[string]string]():
		return by(func(m map[string]string) uint64 { return hashMap(m, hashText) })
	case reflect.TypeFor[map[string][]byte]():
		return by(func(m map[string][]byte) uint64 { return hashMap(m, hashBytes) })
	case reflect.TypeFor[corev1.ResourceList]():
		quantity := hasherOf(reflect.TypeFor[resource.Quantity]())
		return by(func(m corev1.ResourceList) uint64 {
			return hashMap(m, func(q resource.Quantity) uint64 { return quantity(unsafe.Pointer(&q), 0) })
		})
	case reflect.TypeFor[time.Time](): // Its zone is shared, and filled in lazily.
		return by(hashTime)
	}
	switch t.Kind() {
	case reflect.String:
		return by(hashText)
	case reflect.Bool:
		return by(func(b uint8) uint64 { return uint64(b) })
	case reflect.Int32:
		return by(func(n uint32) uint64 { return uint64(n) })
	case reflect.Int64:
		return by(func(n uint64) uint64 { return n })
	case reflect.Struct:
		return structHasher(t)
	case reflect.Pointer:
		return pointerHasher(t)
	case reflect.Slice:
		return sliceHasher(t)
	case reflect.Array, reflect.Interface, reflect.Map:
		return func(p unsafe.Pointer, depth int) uint64 { return hashByReflection(reflect.NewAt(t, p).Elem(), depth) }
	}
	return func(p unsafe.Pointer, _ int) uint64 { return maphash.Bytes(seed, unsafe.Slice((*byte)(p), t.Size())) }
}

func by[T any](hash func(T) uint64) hasher {
	return func(p unsafe.Pointer, _ int) uint64 { return hash(*(*T)(p)) }
}

func hashText(text string) uint64 {
	if text == "" {
		return 0
	}
	return maphash.String(seed, text)
}

func hashBytes(data []byte) uint64 {
	if data == nil {
		return 0
	}
	return maphash.Bytes(seed, data) + tagList
}

func hashTime(t time.Time) uint64 {
	if t.IsZero() {
		return 0
	}
	_, offset := t.Zone()
	return mix(mix(uint64(t.Unix()), uint64(t.Nanosecond())), uint64(offset))
}

func structHasher(t reflect.Type) hasher {
	type member struct {
		place
		hash hasher
	}
	var members []member
	for _, f := range flatten(t, 0, nil) {
		members = append(members, member{f.place, hasherOf(f.goType)})
	}
	return func(p unsafe.Pointer, depth int) (sum uint64) {
		for _, m := range members {
			if m.unset(p) {
				continue
			}
			if value := m.hash(unsafe.Add(p, m.offset), depth); value != 0 {
				sum += mix(uint64(m.offset), value)
			}
		}
		return sum
	}
}

func pointerHasher(t reflect.Type) hasher {
	elem := sync.OnceValue(func() hasher { return hasherOf(t.Elem()) }) // A type may refer to itself.
	return func(p unsafe.Pointer, depth int) uint64 {
		if target := *(*unsafe.Pointer)(p); target != nil {
			return mix(tagPointer, elem()(target, deeper(depth)))
		}
		return 0
	}
}

func sliceHasher(t reflect.Type) hasher {
	elem, size := sync.OnceValue(func() hasher { return hasherOf(t.Elem()) }), t.Elem().Size()
	return func(p unsafe.Pointer, depth int) uint64 {
		items := *(*[]byte)(p) // Every slice has the same header.
		if items == nil {
			return 0
		}
		sum := uint64(tagList)
		for i := range uintptr(len(items)) {
			sum = mix(sum, elem()(unsafe.Add(unsafe.Pointer(&items[0]), i*size), deeper(depth)))
		}
		return sum
	}
}

// hashByReflection takes the shapes that are rare in API types.
func hashByReflection(v reflect.Value, depth int) uint64 {
	switch {
	case v.IsZero():
		return 0
	case v.Kind() == reflect.Interface:
		return mix(tagPointer, hashAny(v.Interface(), depth))
	}
	sum := uint64(tagMap)
	for key, value := range v.Seq2() {
		sum += mix(hashAny(key.Interface(), depth), hashAny(value.Interface(), depth))
	}
	return sum
}
