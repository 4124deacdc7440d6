package decide

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// PacedKinds are the workloads that restart their pods when their template changes.
var PacedKinds = [...]schema.GroupVersionKind{
	appsv1.SchemeGroupVersion.WithKind("Deployment"), appsv1.SchemeGroupVersion.WithKind("StatefulSet"), appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
}

// IsPaced reports whether of serves one of [PacedKinds].
func IsPaced(of *discovery.Resource) bool {
	return of != nil && of.Group == appsv1.GroupName && slices.ContainsFunc(PacedKinds[:], func(kind schema.GroupVersionKind) bool { return kind.Kind == of.Kind })
}

// SpecGeneration returns a number that changes with the spec of an owner, or 0 if there is
// none. That of a Deployment counts its annotations too, and so each write of its record.
func SpecGeneration(id object.ID, owner metav1.Object) int64 {
	if id.GroupKind() == PacedKinds[0].GroupKind() {
		return 0
	}
	return owner.GetGeneration()
}

// IsNewContent reports whether a verdict calls for writing something new, and not for a repair.
func IsNewContent(v drift.Verdict) bool { return v.Outdated && len(v.Drifts) == 0 }

// Disturbs reports whether the change of a workload, ConfigMap or Secret from before to after reaches running pods.
func Disturbs(before, after *unstructured.Unstructured) bool {
	if object.KeyValue(before.GroupVersionKind().GroupKind()) {
		return object.SumData(before) != object.SumData(after)
	}
	return !reflect.DeepEqual(object.PodTemplate(before.Object), object.PodTemplate(after.Object))
}

// MarkRollout returns the step that gives a workload the label which holds its owner's place, or takes it off.
func MarkRollout(set ownership.Set, live *unstructured.Unstructured, rolling bool) Step {
	if live == nil || !set.Proves(live) || (object.Label(live, wellknown.RolloutLabel) != "") == rolling {
		return Step{Kind: None}
	}
	edit := ownership.Edit{Labels: map[string]*string{wellknown.RolloutLabel: nil}}
	if rolling {
		edit.Labels[wellknown.RolloutLabel] = new(set.Owner.Hash())
	}
	return patch(RolloutMarked, set.Manager.RolloutManager(), edit)
}
