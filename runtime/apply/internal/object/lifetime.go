package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A Need says what still needs a dependent once the deletion of its owner has begun. Such a dependent has no
// owner reference, because the garbage collector ignores our finalizer. The zero Need is that nothing does.
type Need string

const (
	// NeededByDeleteHooks is for a dependent that must be there when a PreDelete or PostDelete hook runs.
	NeededByDeleteHooks Need = "delete-hooks"
	// NeededByActions is for a dependent that must be there until the owner's resources outside the cluster are gone.
	NeededByActions Need = "actions"
	// NeededByData is for a Secret whose values exist nowhere else, in a set whose data outlives the owner.
	NeededByData Need = "data"
)

// NeededBy returns the Need that is stored on a live object.
func NeededBy(live *unstructured.Unstructured) Need {
	return Need(Annotation(live, wellknown.NeededByAnnotation))
}

// OutlastsPostDelete reports whether a teardown removes an object with this policy only after the PostDelete hooks,
// which may use it.
func (p Policy) OutlastsPostDelete() bool { return p.First || p.Hook != "" }

// OutlivesSet reports whether obj, under policy, must stay when it leaves its set.
func OutlivesSet(obj *unstructured.Unstructured, policy Policy) bool {
	return policy.Keep || !policy.Disposable && HoldsData(obj)
}

// HoldsData reports whether deleting obj deletes volumes or other objects.
func HoldsData(obj *unstructured.Unstructured) bool {
	switch obj.GroupVersionKind().GroupKind() {
	case Namespace, CRD, Claim, schema.GroupKind{Kind: "PersistentVolume"}:
		return true
	case StatefulSet:
		return Map(obj.Object, "spec", "persistentVolumeClaimRetentionPolicy")["whenDeleted"] == "Delete"
	}
	return false
}

// LeavesData reports whether obj, under policy, leaves something behind that may be useless without the set's
// passwords and keys.
func LeavesData(obj *unstructured.Unstructured, policy Policy) bool {
	kind := obj.GroupVersionKind().GroupKind()
	switch {
	case kind == CRD: // It holds nothing of any one owner's.
		return false
	case HoldsData(obj):
		return OutlivesSet(obj, policy)
	case kind == StatefulSet: // Its claims stay, whatever becomes of it.
		return len(Items(Map(obj.Object, "spec")["volumeClaimTemplates"])) > 0
	}
	// A custom object may be a whole database, and a Secret may hold what another Secret's key has encrypted.
	return policy.Keep && (!BuiltIn(kind.Group) || kind == Secret)
}
