// Package object says what an object is to the applier: its identity, its
// normal form and its policy.
package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// An ID identifies an object, whichever version it is served in.
type ID struct {
	Group, Kind, Namespace, Name string
}

// IDOf returns the identity of obj.
func IDOf(obj *unstructured.Unstructured) ID {
	kind := obj.GroupVersionKind()
	return ID{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// GroupKind returns the object's kind.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// String names the object for people, as "Deployment shop/web".
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Key names the object without ambiguity, as "apps/Deployment/shop/web". Keys are
// stored in clusters.
func (id ID) Key() string { return id.Group + "/" + id.Kind + "/" + id.Namespace + "/" + id.Name }

// ParseKey is the inverse of [ID.Key].
func ParseKey(key string) (ID, bool) {
	parts := strings.Split(key, "/")
	if len(parts) != 4 {
		return ID{}, false
	}
	return ID{Group: parts[0], Kind: parts[1], Namespace: parts[2], Name: parts[3]}, true
}

// Compare orders identities by kind, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// Kinds that the applier treats specially in more than one place.
var (
	ConfigMap   = schema.GroupKind{Kind: "ConfigMap"}
	Secret      = schema.GroupKind{Kind: "Secret"}
	Namespace   = schema.GroupKind{Kind: "Namespace"}
	Job         = schema.GroupKind{Group: "batch", Kind: "Job"}
	StatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	Definition  = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// BuiltIn reports whether group is one of Kubernetes' own.
func BuiltIn(group string) bool {
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// DataFields are the fields in which a ConfigMap or Secret keeps its keys.
var DataFields = []string{"data", "binaryData"}

// KeyValue reports whether kind is ConfigMap or Secret.
func KeyValue(kind schema.GroupKind) bool { return kind == ConfigMap || kind == Secret }

// Older reports whether resourceVersion a is known to precede b.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// Terminating reports whether obj has been deleted and is waiting to go.
func Terminating(obj *unstructured.Unstructured) bool {
	return Map(obj.Object, "metadata")["deletionTimestamp"] != nil
}

// Map returns the map at path in content, without copying, or nil.
func Map(content map[string]any, path ...string) map[string]any {
	for _, field := range path {
		content, _ = content[field].(map[string]any)
	}
	return content
}

// Annotation returns one annotation of obj, without copying the others.
func Annotation(obj *unstructured.Unstructured, key string) string {
	value, _ := Map(obj.Object, "metadata", "annotations")[key].(string)
	return value
}

// Label returns one label of obj, without copying the others.
func Label(obj *unstructured.Unstructured, key string) string {
	value, _ := Map(obj.Object, "metadata", "labels")[key].(string)
	return value
}

// Annotate sets one annotation of obj, whose metadata must be well formed.
func Annotate(obj *unstructured.Unstructured, key, value string) {
	Annotations.Child(key).Set(obj.Object, value)
}
