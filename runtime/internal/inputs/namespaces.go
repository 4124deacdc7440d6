package inputs

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// CachedNamespaces returns the namespaces in which c would cache kind, or just metav1.NamespaceAll.
//
// A cache does not reveal its options, and its own metadata informers keep
// annotations and obey label selectors, so they cannot serve reads. This looks,
// read-only, at the keys of the maps in which controller-runtime keeps its inner
// caches. A cache of any other shape counts as unlimited; a read then falls
// back to its own namespace if the rights are narrower.
func CachedNamespaces(c cache.Cache, kind schema.GroupVersionKind) []string {
	inner := reflect.ValueOf(c)
	if byKind := field(inner, "caches"); byKind.Kind() == reflect.Map && byKind.Type().Key() == reflect.TypeOf(kind) {
		if own := byKind.MapIndex(reflect.ValueOf(kind)); own.IsValid() {
			inner = own
		} else {
			inner = field(inner, "defaultCache")
		}
	}
	var namespaces []string
	if byNamespace := field(inner, "namespaceToCache"); byNamespace.Kind() == reflect.Map {
		for _, key := range byNamespace.MapKeys() {
			namespaces = append(namespaces, key.String())
		}
	}
	if len(namespaces) == 0 || slices.Contains(namespaces, metav1.NamespaceAll) {
		return []string{metav1.NamespaceAll}
	}
	slices.Sort(namespaces)
	return namespaces
}

// field returns a field of the struct behind v, or the zero Value.
func field(v reflect.Value, name string) reflect.Value {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return v.FieldByName(name)
}
