// Package convert turns API objects from one Go type into another, through JSON.
package convert

import (
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// FromJSON makes obj, typed or not, the object in data and nothing more.
// Unlike a plain decoder, it returns [ErrExcessiveQuantity] where parsing would hang.
// Its error names the field at fault.
func FromJSON(data []byte, obj runtime.Object) error {
	if untyped, ok := obj.(runtime.Unstructured); ok {
		content := map[string]any{}
		err := k8sjson.Unmarshal(data, &content)
		untyped.SetUnstructuredContent(content)
		return err
	}
	err := decodeTyped(data, obj)
	if err == nil {
		return nil
	}
	// The error of a type with its own UnmarshalJSON, such as metav1.Duration, names no field.
	var content map[string]any
	if k8sjson.Unmarshal(data, &content) != nil {
		return err
	}
	return jsonpath.AtFault(content, err, jsonpath.ToField, func(part map[string]any) error {
		data, err := k8sjson.Marshal(part)
		if err != nil {
			return err
		}
		return decodeTyped(data, obj)
	})
}

func decodeTyped(data []byte, obj runtime.Object) error {
	value := reflect.ValueOf(obj).Elem()
	value.SetZero()
	if err := checkEncodedQuantities(data, value.Type()); err != nil {
		return err
	}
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

// Strictly decodes content into a new struct as [FromJSON] does, and also
// fails on each field that the struct lacks.
func Strictly(content map[string]any, obj any) error {
	if err := CheckQuantities(content, reflect.TypeOf(obj).Elem()); err != nil {
		return err
	}
	var unknownFields []error
	decode := func(part map[string]any) error {
		data, err := k8sjson.Marshal(part)
		if err == nil {
			unknownFields, err = strictjson.UnmarshalStrict(data, obj, strictjson.DisallowUnknownFields)
		}
		return err
	}
	if err := decode(content); err != nil {
		return jsonpath.AtFault(content, err, jsonpath.ToField, decode)
	}
	return errors.Join(unknownFields...)
}
