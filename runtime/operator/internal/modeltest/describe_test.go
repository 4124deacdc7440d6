package modeltest

import (
	"fmt"
	"hash/crc32"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
)

// describeHistory returns a line for each version, for whoever has to understand a failure.
func describeHistory(all []version) string {
	var text strings.Builder
	for _, v := range all {
		fmt.Fprintf(&text, "%d %s uid=%.4s %s", v.revision, v.key, v.object.GetUID(), describe(v))
		switch {
		case v.removed:
			text.WriteString(" REMOVED")
		case v.isDeleted():
			text.WriteString(" TERMINATING")
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func describe(v version) string {
	switch obj := v.object.(type) {
	case *testv1.Widget:
		return fmt.Sprintf("generation=%d finalizers=%d paused=%t notes=%v %s",
			obj.Generation, len(obj.Finalizers), apply.Paused(obj), obj.Status.External, describeReady(obj))
	case *corev1.Secret:
		return fmt.Sprintf("%s %.16s", obj.Type, obj.Data)
	case *corev1.ConfigMap:
		return obj.Data["text"]
	case *corev1.PersistentVolumeClaim:
		return fmt.Sprintf("%s of %s", obj.Status.Capacity.Storage(), obj.Spec.Resources.Requests.Storage())
	case *batchv1.Job:
		return fmt.Sprintf("%s succeeded=%d failed=%d", imageOf(obj), obj.Status.Succeeded, obj.Status.Failed)
	case *corev1.Pod:
		return fmt.Sprintf("%s %s role=%s", imageOf(obj), obj.Status.Phase, obj.Labels["role"])
	}
	labels, template := v.object.GetLabels(), crc32.ChecksumIEEE([]byte(templateOf(v.object).String()))
	return fmt.Sprintf("%s template=%08x rolledOut=%t place=%t cause=%.4s",
		imageOf(v.object), template, isRolledOut(v.object), labels[rolloutLabel] != "", labels[causeLabel])
}

func describeReady(w *testv1.Widget) string {
	ready := meta.FindStatusCondition(w.Status.Conditions, apply.ConditionReady)
	if ready == nil {
		return "nothing"
	}
	return fmt.Sprintf("%s at %d: %s", ready.Reason, ready.ObservedGeneration, ready.Message)
}
