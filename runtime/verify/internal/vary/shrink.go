package vary

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Shrink removes from the specs of owners, and from their labels and annotations, each property that they can do
// without. reproduces says whether smaller owners are still valid, and still show the same fault.
func Shrink(owners []map[string]any, reproduces func([]map[string]any) bool) []map[string]any {
	paths := [][]string{{"metadata", "labels"}, {"metadata", "annotations"}, {"spec"}}
	for i := 0; i < len(paths); i++ {
		smaller, changed := without(owners, paths[i])
		switch {
		case !changed:
		case reproduces(smaller):
			owners = smaller
		default:
			paths = append(paths, propertiesAt(owners, paths[i])...)
		}
	}
	return owners
}

func without(owners []map[string]any, path []string) (smaller []map[string]any, changed bool) {
	for _, owner := range owners {
		_, found, _ := unstructured.NestedFieldNoCopy(owner, path...) // An error means that it is not there.
		changed = changed || found
		owner = runtime.DeepCopyJSON(owner)
		unstructured.RemoveNestedField(owner, path...)
		smaller = append(smaller, owner)
	}
	return smaller, changed
}

func propertiesAt(owners []map[string]any, path []string) (paths [][]string) {
	all := map[string]any{}
	for _, owner := range owners {
		value, _, _ := unstructured.NestedFieldNoCopy(owner, path...)
		properties, _ := value.(map[string]any)
		maps.Copy(all, properties)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		paths = append(paths, append(slices.Clip(path), name))
	}
	return paths
}
