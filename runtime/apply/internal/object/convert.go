package object

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack"
)

// Decode makes obj, typed or not, the object in data and nothing more.
func Decode(data []byte, obj runtime.Object) error {
	if untyped, ok := obj.(runtime.Unstructured); ok {
		content := map[string]any{}
		err := json.Unmarshal(data, &content)
		untyped.SetUnstructuredContent(content)
		return err
	}
	reflect.ValueOf(obj).Elem().SetZero()
	return json.Unmarshal(data, obj)
}

// Convert makes to a deep copy of from, whatever their Go types.
func Convert(from, to runtime.Object) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return Decode(data, to)
}

// Untyped returns a deep copy of obj that holds JSON's types only.
func Untyped(obj runtime.Object) (*unstructured.Unstructured, error) {
	untyped := &unstructured.Unstructured{}
	return untyped, Convert(obj, untyped)
}

// Unpack decodes a packed object.
func Unpack(doc pack.Doc) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	_ = Decode(doc.JSON(), obj) // Only objects are packed.
	return obj
}
