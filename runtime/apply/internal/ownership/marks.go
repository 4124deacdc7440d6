package ownership

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Mark puts the set's labels and proof on content and, if it is to go with its
// owner and Kubernetes allows it, a controller reference.
func (s Set) Mark(content *unstructured.Unstructured, keep bool) error {
	id := object.IDOf(content)
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == s.Owner.UID }
	refs := slices.DeleteFunc(content.GetOwnerReferences(), isOwner)
	if i := slices.IndexFunc(refs, controls); i >= 0 {
		return fmt.Errorf("its ownerReferences name another controller, %s %s: remove that reference",
			refs[i].Kind, refs[i].Name)
	}
	if len(refs) == 0 {
		refs = nil
	}
	content.SetOwnerReferences(refs)
	if !keep && s.MayRefer(id) {
		metadata := object.Map(content.Object, "metadata")
		others, _ := metadata["ownerReferences"].([]any)
		metadata["ownerReferences"] = append(others, map[string]any{
			"apiVersion": s.Owner.APIVersion, "kind": s.Owner.Kind, "name": s.Owner.Name, "uid": string(s.Owner.UID),
			"controller": true, "blockOwnerDeletion": true,
		})
	}

	object.Labels.Child(wellknown.ManagerLabel).Set(content.Object, s.Manager.Slug)
	object.Labels.Child(wellknown.SetLabel).Set(content.Object, s.Hash)
	object.Annotate(content, wellknown.MemberAnnotation, s.proof(id))
	return nil
}

func controls(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller }

// Controlled reports whether obj has a controller reference to the owner with this UID.
func Controlled(obj *unstructured.Unstructured, owner types.UID) bool {
	refs := object.Items(object.Map(obj.Object, "metadata")["ownerReferences"])
	return slices.ContainsFunc(refs, func(ref map[string]any) bool {
		return ref["controller"] == true && ref["uid"] == string(owner)
	})
}

// markAnnotations are kept up on every member, even on one that is otherwise written only once.
var markAnnotations = append(
	[]string{wellknown.MemberAnnotation, wellknown.ReleasedAnnotation, wellknown.NeededByAnnotation},
	object.StoredPolicy...)

// RestoreMarks returns the edit that gives live the marks of want, apart from its digest.
// It also removes what an apply cannot, because another manager wrote it: a stale policy,
// and a reference that would make the garbage collector delete live, or fail to.
func RestoreMarks(want *unstructured.Unstructured, owner types.UID, live *unstructured.Unstructured) Edit {
	edit := Edit{Labels: map[string]*string{}, Annotations: map[string]*string{}}
	for _, key := range []string{wellknown.ManagerLabel, wellknown.SetLabel} {
		if value := object.Label(want, key); value != object.Label(live, key) {
			edit.Labels[key] = &value
		}
	}
	for _, key := range markAnnotations {
		value := object.Annotation(want, key)
		switch {
		case value == object.Annotation(live, key):
		case value != "":
			edit.Annotations[key] = &value
		case key != wellknown.KeepAnnotation: // Anyone may protect an object.
			edit.Annotations[key] = nil
		}
	}

	ours := metav1.GetControllerOfNoCopy(want)
	if MarkedKeep(live) {
		ours = nil
	}
	refs := live.GetOwnerReferences()
	wrong := func(ref metav1.OwnerReference) bool {
		if ref.UID == owner {
			return ours == nil || !controls(ref) || ref.APIVersion != ours.APIVersion // That version may be retired.
		}
		return controls(ref)
	}
	kept := slices.DeleteFunc(slices.Clone(refs), wrong)
	if ours != nil && !slices.ContainsFunc(kept, controls) {
		edit.OwnerReferences = new(append(kept, *ours))
	} else if len(kept) < len(refs) {
		edit.OwnerReferences = &kept
	}
	return edit
}

// Relabel returns the edit that moves live from another set to s.
func (s Set) Relabel(live *unstructured.Unstructured) Edit {
	return Edit{
		Labels:      map[string]*string{wellknown.ManagerLabel: &s.Manager.Slug, wellknown.SetLabel: &s.Hash},
		Annotations: map[string]*string{wellknown.MemberAnnotation: new(s.proof(object.IDOf(live)))},
	}
}

// Release returns the edit that leaves live with no tie to s, but for a note by which s can take it back.
func (s Set) Release(live *unstructured.Unstructured) Edit {
	edit := s.Unrefer(live)
	edit.Labels = map[string]*string{
		wellknown.ManagerLabel:      nil,
		wellknown.SetLabel:          nil,
		wellknown.RolloutLabel:      nil,
		wellknown.RolloutCauseLabel: nil,
	}
	edit.Annotations = map[string]*string{
		wellknown.MemberAnnotation:   nil,
		wellknown.DigestAnnotation:   nil,
		wellknown.NeededByAnnotation: nil,
		wellknown.ReleasedAnnotation: new(s.proof(object.IDOf(live))),
	}
	return edit
}

// Unrefer returns the edit that removes live's references to the set's owner. It is empty if there are none.
func (s Set) Unrefer(live *unstructured.Unstructured) Edit {
	refs := live.GetOwnerReferences()
	others := slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool { return s.Owner.Is(&ref) })
	if len(others) == len(refs) {
		return Edit{}
	}
	return Edit{OwnerReferences: &others}
}
