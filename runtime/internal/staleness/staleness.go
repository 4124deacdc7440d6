// Package staleness says whether work that was derived from an owner still holds.
package staleness

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Outdated reports whether the owner differs now from how it was read, in anything that its users set.
func Outdated(read, now metav1.Object) bool {
	if read.GetResourceVersion() == now.GetResourceVersion() {
		return false
	}
	// A kind with no generation, such as ConfigMap, shows a change of its content only in its resourceVersion.
	return now.GetGeneration() == 0 ||
		read.GetGeneration() != now.GetGeneration() ||
		!maps.Equal(read.GetLabels(), now.GetLabels()) ||
		!maps.Equal(authoredAnnotations(read), authoredAnnotations(now))
}

// authoredAnnotations also leaves out kubectl's annotation, which only repeats the rest and which caches often strip.
func authoredAnnotations(owner metav1.Object) map[string]string {
	annotations := maps.Clone(owner.GetAnnotations())
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return wellknown.IsRecord(key) || key == corev1.LastAppliedConfigAnnotation
	})
	return annotations
}
