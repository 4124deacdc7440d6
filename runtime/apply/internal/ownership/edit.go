package ownership

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// An Edit is a merge patch of an object's metadata. A nil value removes its key.
type Edit struct {
	Labels          map[string]*string           `json:"labels,omitempty"`
	Annotations     map[string]*string           `json:"annotations,omitempty"`
	OwnerReferences *[]metav1.OwnerReference     `json:"ownerReferences,omitempty"`
	Finalizers      *[]string                    `json:"finalizers,omitempty"`
	ManagedFields   *[]metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

// Empty reports whether e changes nothing.
func (e Edit) Empty() bool {
	return len(e.Labels)+len(e.Annotations) == 0 &&
		e.OwnerReferences == nil && e.Finalizers == nil && e.ManagedFields == nil
}

// Annotate adds an annotation to the edit, or with nil its removal.
func (e *Edit) Annotate(key string, value *string) {
	if e.Annotations == nil {
		e.Annotations = map[string]*string{}
	}
	e.Annotations[key] = value
}

// ApplyTo makes the edit in memory. It replaces obj's maps, which other objects often share.
func (e Edit) ApplyTo(obj metav1.Object) {
	if len(e.Labels) > 0 {
		obj.SetLabels(patched(obj.GetLabels(), e.Labels))
	}
	if len(e.Annotations) > 0 {
		obj.SetAnnotations(patched(obj.GetAnnotations(), e.Annotations))
	}
	if e.OwnerReferences != nil {
		obj.SetOwnerReferences(slices.Concat(*e.OwnerReferences)) // It is nil if empty, which removes the field.
	}
	if e.Finalizers != nil {
		obj.SetFinalizers(slices.Concat(*e.Finalizers))
	}
	if e.ManagedFields != nil {
		obj.SetManagedFields(*e.ManagedFields)
	}
}

func patched(old map[string]string, patch map[string]*string) map[string]string {
	entries := maps.Collect(maps.All(old))
	for key, value := range patch {
		if value == nil {
			delete(entries, key)
		} else {
			entries[key] = *value
		}
	}
	return entries
}

// A Patch is a JSON merge patch of an object.
type Patch struct {
	Metadata Edit
	Spec     map[string]any
	// Manager is the field manager that sends it.
	Manager string
}

// LockedTo returns the patch as JSON, for the server to refuse unless the object still has resourceVersion.
func (p Patch) LockedTo(resourceVersion string) ([]byte, error) {
	type locked struct {
		Edit
		ResourceVersion string `json:"resourceVersion"`
	}
	return json.Marshal(struct {
		Metadata locked         `json:"metadata"`
		Spec     map[string]any `json:"spec,omitempty"`
	}{locked{p.Metadata, resourceVersion}, p.Spec})
}

// ApplyTo makes the patch in memory.
func (p Patch) ApplyTo(obj *unstructured.Unstructured) {
	p.Metadata.ApplyTo(obj)
	if len(p.Spec) > 0 {
		mergeInto(obj.Object, map[string]any{"spec": p.Spec})
	}
}

func mergeInto(content, patch map[string]any) {
	for key, value := range patch {
		entries, isMap := value.(map[string]any)
		switch {
		case value == nil:
			delete(content, key)
		case isMap && object.Map(content, key) != nil:
			mergeInto(object.Map(content, key), entries)
		default:
			content[key] = value
		}
	}
}
