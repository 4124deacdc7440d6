package discovery

import (
	"path"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Resource is where the server serves one version of a kind. It is shared, so it is never changed.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// GroupKind returns the kind that r serves.
func (r *Resource) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

// Equal compares by value. Either may be nil.
func (r *Resource) Equal(other *Resource) bool {
	return r == other || r != nil && other != nil && *r == *other
}

// APIPath returns the path under which the server serves a version of a group.
func APIPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}
