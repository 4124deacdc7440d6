// Package frozen keeps an unstructured object in a form that is smaller than its maps, and quick to copy from.
package frozen

import (
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// An Object never changes.
type Object []field

type field struct {
	name  unique.Handle[string]
	value any
}

// sharedLength is the length from which a string is held once, however many owners' objects have it.
const sharedLength = 48

// Freeze returns a frozen copy of obj.
func Freeze(obj *unstructured.Unstructured) Object { return freeze(obj.Object).(Object) }

// Thaw returns a copy that the caller may change.
func (o Object) Thaw() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: thaw(o).(map[string]any)}
}

func freeze(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(Object, 0, len(value))
		for name, inner := range value {
			fields = append(fields, field{unique.Make(name), freeze(inner)})
		}
		return fields
	case []any:
		return mapItems(value, freeze)
	case string:
		if len(value) >= sharedLength {
			return unique.Make(value)
		}
	}
	return value
}

func thaw(value any) any {
	switch value := value.(type) {
	case Object:
		fields := make(map[string]any, len(value))
		for _, f := range value {
			fields[f.name.Value()] = thaw(f.value)
		}
		return fields
	case []any:
		return mapItems(value, thaw)
	case unique.Handle[string]:
		return value.Value()
	}
	return value
}

func mapItems(items []any, convert func(any) any) []any {
	converted := make([]any, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
