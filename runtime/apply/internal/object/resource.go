package object

import (
	"path"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Resource is where the server serves one version of a kind. There is one of each,
// so pointers to them are compared, and nil stands for a kind that is not served.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

var resources sync.Map // Resource to *Resource; a cluster has a few hundred

// NewResource returns the Resource that serves kind under a plural name.
func NewResource(kind schema.GroupVersionKind, plural string, namespaced bool) *Resource {
	r := Resource{kind.GroupVersion().WithResource(plural), kind.Kind, namespaced}
	shared, _ := resources.LoadOrStore(r, &r)
	return shared.(*Resource)
}

// GroupKind returns the kind that r serves.
func (r *Resource) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

// APIPath returns the path under which the server serves a version of a group.
func APIPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}

// Defines returns the resource under which a CustomResourceDefinition serves kind, or nil.
func Defines(definition *unstructured.Unstructured, kind schema.GroupVersionKind) *Resource {
	spec := Map(definition.Object, "spec")
	plural, _ := Map(spec, "names")["plural"].(string)
	serves := func(version map[string]any) bool { return version["name"] == kind.Version && version["served"] == true }
	if spec["group"] != kind.Group || Map(spec, "names")["kind"] != kind.Kind || !slices.ContainsFunc(Items(spec["versions"]), serves) {
		return nil
	}
	return NewResource(kind, plural, spec["scope"] != "Cluster")
}
