// Package object says what an object is to the applier: its identity, its
// normal form and its policy.
package object

import (
	"cmp"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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
	Service     = schema.GroupKind{Kind: "Service"}
	Pod         = schema.GroupKind{Kind: "Pod"}
	Claim       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Job         = schema.GroupKind{Group: "batch", Kind: "Job"}
	StatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	CRD         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// builtInGroups are Kubernetes' own groups that have a dot in their name. The
// suffix alone does not tell: gateway.networking.k8s.io, for one, is made of CRDs.
var builtInGroups = sets.New(
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io",
	"coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io",
	"internal.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io", "rbac.authorization.k8s.io", "resource.k8s.io",
	"scheduling.k8s.io", "storage.k8s.io", "storagemigration.k8s.io",
)

// BuiltIn reports whether group is compiled into the API server. A CRD's group must have a dot.
func BuiltIn(group string) bool { return !strings.Contains(group, ".") || builtInGroups.Has(group) }

// DataFields are the fields in which a ConfigMap or Secret keeps its keys.
var DataFields = []string{"data", "binaryData"}

// KeyValue reports whether kind is ConfigMap or Secret.
func KeyValue(kind schema.GroupKind) bool { return kind == ConfigMap || kind == Secret }

// NamespacedName returns the key of the object within its kind.
func (id ID) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Namespace: id.Namespace, Name: id.Name}
}

// IsNil reports whether obj is nil, or a nil pointer.
func IsNil(obj metav1.Object) bool {
	value := reflect.ValueOf(obj)
	return !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil()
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

// Items returns the objects in value, if it is a list, without copying them.
func Items(value any) []map[string]any {
	list, _ := value.([]any)
	items := make([]map[string]any, 0, len(list))
	for _, item := range list {
		if entries, ok := item.(map[string]any); ok {
			items = append(items, entries)
		}
	}
	return items
}

// Name returns the name of a list item, or "".
func Name(item map[string]any) string {
	name, _ := item["name"].(string)
	return name
}

// Clip shortens text to at most limit bytes, at a character's edge.
func Clip(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
