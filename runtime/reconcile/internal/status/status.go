// Package status finds, merges and patches the status of a typed object.
package status

import (
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// Same reports whether a and b hold the same status in memory, or have none. It
// encodes nothing, so it may tell apart two values that encode alike.
func Same(a, b runtime.Object) bool {
	return reflect.DeepEqual(find(reflect.ValueOf(a)), find(reflect.ValueOf(b)))
}

// Of returns the status of obj as decoded JSON, or nil.
func Of(obj runtime.Object) (any, error) {
	data, err := json.Marshal(find(reflect.ValueOf(obj)))
	if err != nil {
		return nil, fmt.Errorf("encoding status: %w", err)
	}
	var status any
	err = json.Unmarshal(data, &status)
	return status, err
}

// find returns a pointer to the field that is encoded as "status", or nil.
func find(obj reflect.Value) any {
	obj = reflect.Indirect(obj)
	if obj.Kind() != reflect.Struct {
		return nil
	}
	var inlined any
	for field, value := range obj.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "status":
			return value.Addr().Interface()
		case name == "" && field.Anonymous && inlined == nil:
			inlined = find(value)
		}
	}
	return inlined
}
