// Package status finds, merges and patches the status of a typed object.
package status

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/statusfield"
)

var identical same.Test

// Same reports whether a and b hold the same status in memory, or have none. It
// encodes nothing, so it may tell apart two values that encode alike.
func Same(a, b runtime.Object) bool {
	x, y := find(a), find(b)
	return x == y || identical.Equal(x, y)
}

// Of returns the status of obj as decoded JSON, or nil.
func Of(obj runtime.Object) (any, error) {
	data, err := json.Marshal(find(obj))
	if err != nil {
		return nil, fmt.Errorf("encoding status: %w", err)
	}
	var status any
	err = json.Unmarshal(data, &status)
	return status, err
}

// IsBehind reports whether the status of obj has an ObservedGeneration that is not the object's generation.
func IsBehind(obj client.Object) bool {
	status := reflect.ValueOf(find(obj))
	for status.Kind() == reflect.Pointer {
		status = status.Elem()
	}
	if status.Kind() != reflect.Struct {
		return false
	}
	field, declared := status.Type().FieldByName("ObservedGeneration")
	if !declared {
		return false
	}
	observed, err := status.FieldByIndexErr(field.Index)
	return err == nil && observed.CanInt() && observed.Int() != obj.GetGeneration()
}

// find returns a pointer to the field that is encoded as "status", or nil.
func find(obj runtime.Object) any {
	value := reflect.ValueOf(obj).Elem()
	index := statusfield.Index(value.Type())
	if index == nil {
		return nil
	}
	field, err := value.FieldByIndexErr(index)
	if err != nil { // It is in an embedded pointer that is nil.
		return nil
	}
	return field.Addr().Interface()
}
