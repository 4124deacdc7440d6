package bench

import (
	"crypto/rand"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
)

// perApp is how many objects, and how many kinds, an application has.
const perApp = 6

// A builder returns size objects for an owner.
type builder func(owner client.Object, size int) []client.Object

func metaOf(owner client.Object, i int) metav1.ObjectMeta {
	name := fmt.Sprint(owner.GetName(), "-", i)
	return metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: name, Labels: map[string]string{"app": name}}
}

func apps(owner client.Object, size int) []client.Object {
	var set []client.Object
	for i := range size / perApp {
		meta := metaOf(owner, i)
		set = append(set,
			&corev1.ServiceAccount{ObjectMeta: meta},
			configMap(meta, "listen 8080;\nserver_name "+meta.Name+";\n"),
			&corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"password": []byte(meta.Name + meta.Namespace)}},
			&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list"}}}},
			&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
				Selector: meta.Labels,
				Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080), Protocol: corev1.ProtocolTCP}},
			}},
			deployment(meta, 1),
		)
	}
	return set
}

func untypedApps(tb testing.TB) builder {
	return func(owner client.Object, size int) []client.Object {
		objects, err := untyped(admin(tb).Scheme(), apps(owner, size))
		must(tb, err)
		set := make([]client.Object, len(objects))
		for i, obj := range objects {
			set[i] = obj
		}
		return set
	}
}

func websites(owner client.Object, size int) []client.Object {
	set := make([]client.Object, size)
	for i := range set {
		meta := metaOf(owner, i)
		set[i] = &webv1.Website{ObjectMeta: meta, Spec: webv1.WebsiteSpec{
			Image: "nginx:1", Replicas: new(int32(2)), Host: meta.Name + ".example.com",
			Pages: map[string]string{"index.html": "<h1>" + meta.Name + "</h1>"}, Migration: []string{"migrate", "up"},
		}}
	}
	return set
}

// certificates are the worst case for a cache that compresses: each is 4 KiB of noise.
func certificates(owner client.Object, size int) []client.Object {
	set := make([]client.Object, size)
	for i := range set {
		noise := make([]byte, 4<<10)
		_, _ = rand.Read(noise) // It cannot fail.
		set[i] = &corev1.Secret{ObjectMeta: metaOf(owner, i), Data: map[string][]byte{"tls.key": noise}}
	}
	return set
}

func configMap(meta metav1.ObjectMeta, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"app.conf": text}}
}

func deployment(meta metav1.ObjectMeta, variables int) *appsv1.Deployment {
	env := make([]corev1.EnvVar, variables)
	for i := range env {
		env[i] = corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "production"}
	}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)),
		Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: corev1.PodSpec{
			ServiceAccountName: meta.Name,
			Containers: []corev1.Container{{
				Name: "app", Image: "app:1", Env: env,
				Ports:     []corev1.ContainerPort{{ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
				Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
			}},
		}},
	}}
}
