package merge_test

import (
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

func ExampleForUpdate() {
	current := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web", ResourceVersion: "7", Labels: map[string]string{"team": "shop"}},
		Spec:       corev1.ServiceSpec{ClusterIP: "10.0.0.9", Ports: []corev1.ServicePort{{Port: 80}}},
	}
	desired := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: map[string]string{"app": "web"}},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 8080}}},
	}
	if err := merge.ForUpdate(current, desired); err != nil {
		log.Fatal(err)
	}
	fmt.Println(desired.ResourceVersion, desired.Labels, desired.Spec.ClusterIP, desired.Spec.Ports[0].Port)
	// Output: 7 map[app:web team:shop] 10.0.0.9 8080
}
