package discovery

import (
	"errors"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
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

// GroupVersionKind returns the kind that r serves, in its version.
func (r *Resource) GroupVersionKind() schema.GroupVersionKind {
	return r.GroupVersion().WithKind(r.Kind)
}

// Request addresses a request for JSON to the objects of r in namespace, or in all if that is empty.
func (r *Resource) Request(server rest.Interface, method, namespace string) *rest.Request {
	return server.Verb(method).
		AbsPath(APIPath(r.GroupVersion())).
		NamespaceIfScoped(namespace, namespace != "").
		Resource(r.Resource).
		SetHeader("Accept", "application/json")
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

// NotServed returns the error for a kind that the server does not have. It satisfies meta.IsNoMatchError.
func NotServed(kind schema.GroupVersionKind) error {
	return &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

// IsGone reports whether err says that an object does not exist. The server also answers 404 for
// a version that it no longer serves. That answer says nothing about the object, and does not name it.
func IsGone(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details != nil && details.Name != ""
}
