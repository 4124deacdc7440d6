package status

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// statusByPointer has a status that may be nil.
type statusByPointer struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Status                       *appsv1.DeploymentStatus `json:"status"`
}

func TestStatusIsBehindOnlyIfItNamesAnotherGeneration(t *testing.T) {
	first, second := &appsv1.DeploymentStatus{ObservedGeneration: 1}, &appsv1.DeploymentStatus{ObservedGeneration: 2}
	for name, test := range map[string]struct {
		obj  client.Object
		want bool
	}{
		"observed":              {&appsv1.Deployment{Status: *second}, false},
		"edited since":          {&appsv1.Deployment{Status: *first}, true},
		"never observed":        {&appsv1.Deployment{}, true},
		"no status":             {&corev1.ConfigMap{}, false},
		"no observedGeneration": {&corev1.Service{}, false},
		"behind a pointer":      {&statusByPointer{Status: first}, true},
		"a nil pointer":         {&statusByPointer{}, false},
	} {
		test.obj.SetGeneration(2)
		if got := IsBehind(test.obj); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
