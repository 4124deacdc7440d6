// Package convert turns API objects from one Go type into another, through JSON.
package convert

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
)

// FromJSON makes obj, typed or not, the object in data and nothing more.
func FromJSON(data []byte, obj runtime.Object) error {
	if untyped, ok := obj.(runtime.Unstructured); ok {
		content := map[string]any{}
		err := k8sjson.Unmarshal(data, &content)
		untyped.SetUnstructuredContent(content)
		return err
	}
	reflect.ValueOf(obj).Elem().SetZero()
	return k8sjson.Unmarshal(data, obj)
}

// Into makes to a deep copy of from, whatever their Go types.
func Into(from, to runtime.Object) error {
	data, err := k8sjson.Marshal(from)
	if err != nil {
		return err
	}
	return FromJSON(data, to)
}

// ToUnstructured returns a deep copy of obj that holds JSON's types only.
func ToUnstructured(obj runtime.Object) (*unstructured.Unstructured, error) {
	untyped := &unstructured.Unstructured{}
	return untyped, Into(obj, untyped)
}
