package bench

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// desired builds size objects, as a reconciler does in each pass: six for each application.
func desired(namespace string, size int) []client.Object {
	set := make([]client.Object, 0, size)
	for i := range size / 6 {
		name := "web-" + strconv.Itoa(i)
		labels := map[string]string{"app": name}
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}
		set = append(set,
			&corev1.ServiceAccount{ObjectMeta: meta},
			&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"app.conf": "listen 8080;\nworkers 4;\n"}},
			&corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"password": []byte("not a secret")}},
			&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list"}}}},
			&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: labels, Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080), Protocol: corev1.ProtocolTCP}}}},
			&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(2)),
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
					ServiceAccountName: name,
					Containers: []corev1.Container{{
						Name: "app", Image: "app:1",
						Env:       []corev1.EnvVar{{Name: "MODE", Value: "production"}},
						Ports:     []corev1.ContainerPort{{ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
						Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(1, resource.DecimalSI)}},
					}},
				}},
			}},
		)
	}
	return set
}
