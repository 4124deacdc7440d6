package staleness

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOutdated(t *testing.T) {
	for reason, test := range map[string]struct {
		change func(*metav1.ObjectMeta)
		want   bool
	}{
		"a new status":        {func(*metav1.ObjectMeta) {}, false},
		"a finalizer":         {func(o *metav1.ObjectMeta) { o.Finalizers = []string{"a"} }, false},
		"an applier's record": {func(o *metav1.ObjectMeta) { o.Annotations = map[string]string{"op.reconciler-gen.dev/set": "{}"} }, false},
		"kubectl's annotation": {func(o *metav1.ObjectMeta) {
			o.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}
		}, false},
		"a new spec":          {func(o *metav1.ObjectMeta) { o.Generation++ }, true},
		"another shard":       {func(o *metav1.ObjectMeta) { o.Labels = map[string]string{"shard": "b"} }, true},
		"a user's annotation": {func(o *metav1.ObjectMeta) { o.Annotations = map[string]string{"size": "2"} }, true},
	} {
		read, now := metav1.ObjectMeta{ResourceVersion: "1", Generation: 1}, metav1.ObjectMeta{ResourceVersion: "2", Generation: 1}
		test.change(&now)
		if got := Outdated(&read, &now); got != test.want {
			t.Errorf("%s: got %t, want %t", reason, got, test.want)
		}
	}
}

func TestOwnerWithNoGenerationIsOutdatedByAnyWrite(t *testing.T) {
	read := &metav1.ObjectMeta{ResourceVersion: "1"}
	if same, later := Outdated(read, read), Outdated(read, &metav1.ObjectMeta{ResourceVersion: "2"}); same || !later {
		t.Errorf("the same version is outdated: %t; a later one: %t", same, later)
	}
}
