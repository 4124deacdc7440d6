// Package inherit makes our rendering of a release that is taken over agree with Helm's manifest.
//
// Package generated recovers passwords and certificates. This package has what is left: the numbers
// that were integers to Helm, and pins for what cannot be worked back to a call, such as a checksum.
package inherit

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/scalars"
)

// Fields are the scalars of some objects, each under the object's identity and its path. Pins are stored by these keys.
type Fields map[string]any

// FieldsOf returns the fields of objects.
func FieldsOf(objects []*unstructured.Unstructured) Fields {
	fields := Fields{}
	replaceScalars(objects, func(path string, value any) any {
		fields[path] = value
		return value
	})
	return fields
}

func replaceScalars(objects []*unstructured.Unstructured, replace func(path string, value any) any) {
	for _, obj := range objects {
		prefix := prefixOf(generated.ObjectOf(obj))
		scalars.Replace(obj.Object, func(path string, value any) any { return replace(prefix+path, value) })
	}
}

func prefixOf(obj generated.Object) string {
	return obj.Kind + " " + obj.Namespace + " " + obj.Name + " "
}

// Without returns a copy that lacks some fields.
func (f Fields) Without(fields []generated.Field) Fields {
	rest := maps.Clone(f)
	for _, field := range fields {
		delete(rest, prefixOf(field.Object)+field.Path)
		delete(rest, prefixOf(field.Object)+strings.Replace(field.Path, "/data/", "/stringData/", 1))
	}
	return rest
}

// Distance counts the fields that differ, or that only one side has.
func (f Fields) Distance(other Fields) (count int) {
	for path, value := range f {
		if theirs, ok := other[path]; !ok || theirs != value {
			count++
		}
	}
	for path := range other {
		if _, ok := f[path]; !ok {
			count++
		}
	}
	return count
}

// differing returns, in order, the fields that both sides have with different values.
func (f Fields) differing(other Fields) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(path string) bool {
		theirs, ok := other[path]
		return !ok || theirs == f[path]
	})
}
