package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Kept reports whether obj must outlive its place in the set.
func Kept(obj *unstructured.Unstructured, policy object.Policy) bool {
	return policy.Keep || !policy.Disposable && holdsData(obj)
}

// KeptByOthers reports whether live is marked Keep, and will stay so when manager has written desired.
func KeptByOthers(desired *object.Outline, live *unstructured.Unstructured, manager string) bool {
	return object.MarkedKeep(live) && (desired.WrittenOnce() || !drift.OwnsAlone(live, manager, object.Annotations.Child(object.KeepAnnotation)))
}

func holdsData(obj *unstructured.Unstructured) bool {
	switch obj.GroupVersionKind().GroupKind() {
	case object.Namespace, object.Definition, schema.GroupKind{Kind: "PersistentVolume"}, schema.GroupKind{Kind: "PersistentVolumeClaim"}:
		return true
	case object.StatefulSet:
		return object.Map(obj.Object, "spec", "persistentVolumeClaimRetentionPolicy")["whenDeleted"] == "Delete"
	}
	return false
}

// StoredPolicy reads the policy on a live object. What cannot be read counts as Keep.
func StoredPolicy(live *unstructured.Unstructured) object.Policy {
	policy, err := object.ParsePolicy(live.GetAnnotations())
	policy.Keep = policy.Keep || err != nil
	return policy
}

// Spare says why a member that has left set must be released and not deleted. It
// returns "" if the member is to be deleted.
func Spare(set member.Set, live *unstructured.Unstructured, orphaning bool) string {
	policy := StoredPolicy(live)
	controller := metav1.GetControllerOfNoCopy(live)
	switch {
	case orphaning:
		return "its owner was deleted with --cascade=orphan"
	case policy.Keep:
		return "it is marked Keep"
	case Kept(live, policy):
		return "it holds data and is not marked Disposable"
	case controller != nil && !set.Owner.Is(controller):
		return "another controller has taken it"
	case controller == nil && set.MayRefer(object.IDOf(live)):
		return "its owner reference was removed"
	}
	return ""
}
