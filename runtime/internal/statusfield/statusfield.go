// Package statusfield finds the field of a Go type that is encoded as "status".
package statusfield

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// indexes maps each reflect.Type to the result of search.
var indexes sync.Map

// Index returns the field's index in the struct t, as reflect's FieldByIndex takes it, or nil
// if there is no such field. The field may have any Go name, and may be in an inlined struct.
func Index(t reflect.Type) []int {
	index, ok := indexes.Load(t)
	if !ok {
		index, _ = indexes.LoadOrStore(t, search(t))
	}
	return slices.Clip(index.([]int))
}

func search(t reflect.Type) (inlined []int) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "status":
			return field.Index
		case name == "" && field.Anonymous && inlined == nil:
			if within := search(field.Type); within != nil {
				inlined = slices.Concat(field.Index, within)
			}
		}
	}
	return inlined
}
