package same_test

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// A sample has a field of each shape that is compared in a way of its own.
type sample struct {
	runtime.Object
	Text    string
	Flag    bool
	Small   int32
	Large   int64
	Real    float64
	Time    metav1.Time
	Bytes   []byte
	Labels  map[string]string
	Data    map[string][]byte
	Limits  corev1.ResourceList
	Nested  map[string][]int
	Items   []sample
	Next    *sample
	Untyped any
	private [2]int
}

func variants() []runtime.Object {
	untyped := func(value any) runtime.Object { return &unstructured.Unstructured{Object: map[string]any{"k": value}} }
	return []runtime.Object{
		&sample{}, &sample{Text: "a"}, &sample{Text: "b"}, &sample{Flag: true}, &sample{Small: 1 << 30}, &sample{Large: 1 << 62}, &sample{Real: 0.5},
		&sample{Time: metav1.Unix(1, 0)}, &sample{Bytes: []byte{}}, &sample{Bytes: []byte{1}},
		&sample{Labels: map[string]string{}}, &sample{Labels: map[string]string{"a": ""}}, &sample{Labels: map[string]string{"b": ""}},
		&sample{Data: map[string][]byte{"a": nil}}, &sample{Data: map[string][]byte{"a": {1}}},
		&sample{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}, &sample{Limits: corev1.ResourceList{"cpu": resource.MustParse("2")}},
		&sample{Nested: map[string][]int{}}, &sample{Nested: map[string][]int{"a": {1}}},
		&sample{Items: []sample{}}, &sample{Items: []sample{{}, {}}}, &sample{Items: []sample{{}, {Flag: true}}},
		&sample{Next: &sample{}}, &sample{Next: &sample{Next: &sample{}}}, &sample{Untyped: 1}, &sample{private: [2]int{0, 1}},
		&sample{Labels: map[string]string{"a": "1", "b": "2"}}, &sample{Labels: map[string]string{"a": "2", "b": "1"}},
		&sample{Items: []sample{{Flag: true}, {}}}, &sample{Small: 1}, &sample{Large: 1}, &sample{Untyped: "a"}, &sample{Untyped: &corev1.Secret{}},
		(*sample)(nil), &corev1.Secret{}, &corev1.ConfigMap{},
		untyped(true), untyped(false), untyped(int64(0)), untyped([]any{nil}), untyped([]any{"a", "b"}), untyped([]any{"b", "a"}), untyped([]any{[]any{"a"}, "b"}),
		untyped(nil), untyped(""), untyped(int64(1)), untyped(1.0), untyped([]any(nil)), untyped([]any{}), untyped([]any{"a"}),
		untyped(map[string]any(nil)), untyped(map[string]any{}), untyped(map[string]any{"a": nil}), untyped([]string{"a"}),
	}
}

func TestAgreesWithDeepEqual(t *testing.T) {
	var test same.Test
	for _, a := range variants() {
		for _, b := range variants() {
			if got, want := test.Equal(a, b), reflect.DeepEqual(a, b); got != want {
				t.Errorf("Equal(%+v, %+v) = %t", a, b, got)
			}
			if got, want := hash(t, a) == hash(t, b), reflect.DeepEqual(a, b); got != want {
				t.Errorf("%+v and %+v have one hash: %t", a, b, got)
			}
		}
	}
}

func TestHashSeesEveryFieldOfARealType(t *testing.T) {
	fill := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1)
	var pod corev1.Pod
	fill.Fill(&pod)
	original, leaves := hash(t, &pod), 0
	if hash(t, pod.DeepCopy()) != original {
		t.Fatal("a copy has another hash")
	}
	var visit func(path string, v reflect.Value)
	visit = func(path string, v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			visit(path, v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				visit(path, v.Index(i))
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				visit(path+"."+field.Name, value)
			}
		default:
			if !v.CanSet() || v.IsZero() {
				return
			}
			was := reflect.ValueOf(v.Interface())
			if v.SetZero(); hash(t, &pod) == original {
				t.Errorf("clearing %s leaves the hash as it was", path)
			}
			v.Set(was)
			leaves++
		}
	}
	if visit("pod", reflect.ValueOf(&pod)); leaves < 500 {
		t.Errorf("only %d fields were tried", leaves)
	}
}

func hash(t *testing.T, obj runtime.Object) same.Sum {
	t.Helper()
	sum, err := same.Hash(obj)
	if err != nil {
		t.Fatal(err)
	}
	return sum
}
