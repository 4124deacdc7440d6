package member

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Mark puts the set's labels and proof on content and, if it is to go with its
// owner and Kubernetes allows it, a controller reference.
func (s Set) Mark(content *unstructured.Unstructured, keep bool) error {
	id := object.IDOf(content)
	refs := slices.DeleteFunc(content.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == s.Owner.UID })
	if i := slices.IndexFunc(refs, controls); i >= 0 {
		return fmt.Errorf("its ownerReferences name another controller, %s %s: remove that reference", refs[i].Kind, refs[i].Name)
	}
	if !keep && s.MayRefer(id) {
		refs = append(refs, metav1.OwnerReference{
			APIVersion: s.Owner.APIVersion, Kind: s.Owner.Kind, Name: s.Owner.Name, UID: s.Owner.UID,
			Controller: new(true), BlockOwnerDeletion: new(true),
		})
	}
	if len(refs) == 0 {
		refs = nil
	}
	content.SetOwnerReferences(refs)

	object.Labels.Child(object.ManagerLabel).Set(content.Object, s.Manager.Slug)
	object.Labels.Child(object.SetLabel).Set(content.Object, s.Hash)
	object.Annotate(content, object.MemberAnnotation, s.proof(id))
	return nil
}

func controls(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller }

// Controlled reports whether obj has a controller reference to the owner with this UID.
func Controlled(obj *unstructured.Unstructured, owner types.UID) bool {
	return slices.ContainsFunc(object.Items(object.Map(obj.Object, "metadata")["ownerReferences"]), func(ref map[string]any) bool {
		return ref["controller"] == true && ref["uid"] == string(owner)
	})
}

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
	return len(e.Labels)+len(e.Annotations) == 0 && e.OwnerReferences == nil && e.Finalizers == nil && e.ManagedFields == nil
}

// Remark returns the edit that gives live the marks of desired, apart from its
// digest. It also removes what an apply cannot, because another manager wrote it:
// a stale policy, and a reference that would make the collector delete live.
func Remark(desired *object.Desired, live *unstructured.Unstructured) Edit {
	edit := Edit{Labels: map[string]*string{}, Annotations: map[string]*string{}}
	for _, key := range []string{object.ManagerLabel, object.SetLabel} {
		if want := object.Label(desired.Content, key); want != object.Label(live, key) {
			edit.Labels[key] = &want
		}
	}
	for _, key := range append([]string{object.MemberAnnotation}, object.StoredPolicy...) {
		switch want := object.Annotation(desired.Content, key); {
		case want == object.Annotation(live, key):
		case want != "":
			edit.Annotations[key] = &want
		case key != object.KeepAnnotation: // Anyone may protect an object.
			edit.Annotations[key] = nil
		}
	}

	ours := metav1.GetControllerOfNoCopy(desired.Content)
	if object.MarkedKeep(live) {
		ours = nil
	}
	refs := live.GetOwnerReferences()
	wrong := func(ref metav1.OwnerReference) bool {
		if ref.UID == desired.Owner {
			return ours == nil || !controls(ref)
		}
		return controls(ref)
	}
	if missing := ours != nil && !Controlled(live, desired.Owner); missing || slices.ContainsFunc(refs, wrong) {
		if refs = slices.DeleteFunc(refs, wrong); missing {
			refs = append(refs, *ours)
		}
		edit.OwnerReferences = &refs
	}
	return edit
}

// Enrol returns the edit that moves live from another set to s.
func (s Set) Enrol(live *unstructured.Unstructured) Edit {
	return Edit{
		Labels:      map[string]*string{object.ManagerLabel: &s.Manager.Slug, object.SetLabel: &s.Hash},
		Annotations: map[string]*string{object.MemberAnnotation: new(s.proof(object.IDOf(live)))},
	}
}

// Release returns the edit that leaves live with no tie to s.
func (s Set) Release(live *unstructured.Unstructured) Edit {
	edit := Edit{
		Labels:      map[string]*string{object.ManagerLabel: nil, object.SetLabel: nil},
		Annotations: map[string]*string{object.MemberAnnotation: nil, object.DigestAnnotation: nil},
	}
	refs := live.GetOwnerReferences()
	if others := slices.DeleteFunc(refs, func(ref metav1.OwnerReference) bool { return s.Owner.Is(&ref) }); len(others) < len(refs) {
		edit.OwnerReferences = &others
	}
	return edit
}
