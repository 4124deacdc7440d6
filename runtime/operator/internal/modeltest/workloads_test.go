package modeltest

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	rolloutLabel = "reconciler-gen.dev/rollout"
	causeLabel   = "reconciler-gen.dev/rollout-cause"
)

func (k key) isWorkload() bool {
	return (k.resource == deployments || k.resource == statefulSets) && k.owner() != stranger
}

// templateOf returns nil for an object that has no pods.
func templateOf(obj client.Object) *corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Template
	case *appsv1.StatefulSet:
		return &obj.Spec.Template
	case *batchv1.Job:
		return &obj.Spec.Template
	case *corev1.Pod:
		return &corev1.PodTemplateSpec{Spec: obj.Spec}
	}
	return nil
}

func imageOf(obj client.Object) string {
	if template := templateOf(obj); template != nil {
		return template.Spec.Containers[0].Image
	}
	return ""
}

func sameTemplate(a, b client.Object) bool {
	return equality.Semantic.DeepEqual(templateOf(a), templateOf(b))
}

// isRolledOut reports whether the only pod of a workload has its template and is available.
func isRolledOut(workload client.Object) bool {
	switch workload := workload.(type) {
	case *appsv1.Deployment:
		status := workload.Status
		return status.ObservedGeneration == workload.Generation && status.AvailableReplicas == 1
	case *appsv1.StatefulSet:
		status := workload.Status
		return status.ObservedGeneration == workload.Generation && status.AvailableReplicas == 1 &&
			status.UpdatedReplicas == 1
	}
	return false
}
