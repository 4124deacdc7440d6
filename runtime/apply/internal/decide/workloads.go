package decide

import (
	"encoding/json"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
)

var (
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
	replicaSetKind = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	daemonSetKind  = appsv1.SchemeGroupVersion.WithKind("DaemonSet")
)

// PacedKinds are the workloads that restart their pods when their template changes.
var PacedKinds = [...]schema.GroupVersionKind{deploymentKind, object.StatefulSet.WithVersion("v1"), daemonSetKind}

// IsPaced reports whether kind is one of [PacedKinds].
func IsPaced(kind schema.GroupKind) bool {
	return slices.Contains(PacedKinds[:], kind.WithVersion("v1"))
}

// Pods is what a live workload of [PacedKinds] says about replacing its pods.
type Pods struct {
	// Wanted is how many pods it is to have, and Outdated how many of its pods have an earlier template.
	Wanted, Outdated int64
	// Partition is how many pods of a StatefulSet keep their template.
	Partition int64
	// Paused is true of a paused Deployment. OnDelete says that only a deleted pod is replaced.
	Paused, OnDelete bool
}

// PodsOf reads a workload's spec and status.
func PodsOf(live *unstructured.Unstructured) Pods {
	spec, status := object.Map(live.Object, "spec"), object.Map(live.Object, "status")
	number := func(fields map[string]any, name string) int64 {
		n, _ := fields[name].(int64)
		return n
	}
	pods := Pods{
		Wanted:    number(spec, "replicas"),
		Outdated:  number(status, "replicas") - number(status, "updatedReplicas"),
		Partition: number(object.Map(spec, "updateStrategy", "rollingUpdate"), "partition"),
		Paused:    spec["paused"] == true,
		OnDelete:  object.Map(spec, "updateStrategy")["type"] == string(appsv1.OnDeleteStatefulSetStrategyType),
	}
	if live.GetKind() == daemonSetKind.Kind {
		pods.Wanted = number(status, "desiredNumberScheduled")
		pods.Outdated = number(status, "currentNumberScheduled") - number(status, "updatedNumberScheduled")
	}
	return pods
}

// Replaces reports whether a new pod template would reach any of the running pods.
func (p Pacing) Replaces(pods Pods) bool {
	return pods.Wanted > pods.Partition && !pods.Paused && (!pods.OnDelete || p.DeletesPods)
}

// RollingOut reports whether a workload has yet to run its template on available pods.
func (p Pacing) RollingOut(pods Pods, healthy bool) bool {
	return p.Replaces(pods) && (!healthy || pods.OnDelete && pods.Outdated > 0)
}

// RestartsPods reports whether the write that turns an object from before into after replaces running pods.
// recreated says that the object is deleted in between.
func (p Pacing) RestartsPods(before, after *unstructured.Unstructured, recreated bool) bool {
	kind := before.GroupVersionKind().GroupKind()
	switch {
	case kind == object.Pod:
		return recreated || differ(before, after, "spec", "containers")
	case kind == object.Job, kind == replicaSetKind.GroupKind():
		return recreated
	case !IsPaced(kind):
		return false
	}
	old, next := PodsOf(before), PodsOf(after)
	switch {
	case old.Wanted == 0:
		return false
	case recreated && kind != object.StatefulSet: // A StatefulSet is recreated around its pods.
		return true
	case !p.Replaces(next):
		return false
	case differ(before, after, "spec", "template"):
		return true
	}
	// An earlier change of the template may have been held back until now.
	return old.Outdated > 0 && (!p.Replaces(old) || next.Partition < old.Partition)
}

// RestartsStrandedPods reports whether the successor of a StatefulSet that an earlier pass has deleted replaces
// the pods that it adopts. It does so if their template is not known.
func (p Pacing) RestartsStrandedPods(carry record.CarryOver, successor *unstructured.Unstructured) bool {
	return carry.Pods != nil && p.Replaces(PodsOf(successor)) && carry.Restarts.Template != templateHash(successor)
}

func templateHash(workload *unstructured.Unstructured) string {
	template, _ := json.Marshal(object.PodTemplate(workload.Object)) // It was decoded from JSON.
	return object.Hash(string(template))
}

func differ(a, b *unstructured.Unstructured, path ...string) bool {
	inA, _, _ := unstructured.NestedFieldNoCopy(a.Object, path...)
	inB, _, _ := unstructured.NestedFieldNoCopy(b.Object, path...)
	return !reflect.DeepEqual(inA, inB)
}
