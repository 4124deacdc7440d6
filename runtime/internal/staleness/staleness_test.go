package staleness

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
)

func TestOutdated(t *testing.T) {
	for reason, test := range map[string]struct {
		change func(*metav1.ObjectMeta)
		want   bool
	}{
		"a new status":        {func(*metav1.ObjectMeta) {}, false},
		"a finalizer":         {func(o *metav1.ObjectMeta) { o.Finalizers = []string{"a"} }, false},
		"an applier's record": {func(o *metav1.ObjectMeta) { o.Annotations = map[string]string{objecttest.Set().RecordKey(): "{}"} }, false},
		"kubectl's annotation": {func(o *metav1.ObjectMeta) {
			o.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}
		}, false},
		"a new spec":          {func(o *metav1.ObjectMeta) { o.Generation++ }, true},
		"another shard":       {func(o *metav1.ObjectMeta) { o.Labels = map[string]string{"shard": "b"} }, true},
		"a user's annotation": {func(o *metav1.ObjectMeta) { o.Annotations = map[string]string{"size": "2"} }, true},
	} {
		read, now := metav1.ObjectMeta{ResourceVersion: "1", Generation: 1}, metav1.ObjectMeta{ResourceVersion: "2", Generation: 1}
		test.change(&now)
		objecttest.Equal(t, reason, Outdated(&read, &now), test.want)
	}
}

func TestOwnerWithNoGenerationIsOutdatedByAnyWrite(t *testing.T) {
	read := &metav1.ObjectMeta{ResourceVersion: "1"}
	objecttest.Equal(t, "the same, a later one", []bool{Outdated(read, read), outdated(read, &metav1.ObjectMeta{ResourceVersion: "2"})}, []bool{false, true})
}
