// Package status finds, merges and patches the status of a typed object.
package status

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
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

var indexes sync.Map // reflect.Type to the result of indexIn

// find returns a pointer to the field that is encoded as "status", or nil.
func find(obj runtime.Object) any {
	value := reflect.ValueOf(obj)
	index, ok := indexes.Load(value.Type())
	if !ok {
		index, _ = indexes.LoadOrStore(value.Type(), indexIn(value.Type()))
	}
	if index.([]int) == nil {
		return nil
	}
	field, err := value.Elem().FieldByIndexErr(index.([]int))
	if err != nil { // It is in an embedded pointer that is nil.
		return nil
	}
	return field.Addr().Interface()
}

func indexIn(t reflect.Type) (inlined []int) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "status":
			return field.Index
		case name == "" && field.Anonymous && inlined == nil:
			if within := indexIn(field.Type); within != nil {
				inlined = slices.Concat(field.Index, within)
			}
		}
	}
	return inlined
}
