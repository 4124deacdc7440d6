package controller

import (
	"crypto/rand"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
)

const (
	envRevisionAnnotation = "web.example.com/env-revision"

	portName    = "http"
	pagesVolume = "pages"
	passwordKey = "password"
)

func migration(site *webv1.Website) *batchv1.Job {
	if len(site.Spec.Migration) == 0 {
		return nil
	}
	pod := podTemplate(site, "migration")
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Containers[0].Command = site.Spec.Migration
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: site.Name + "-migration", Labels: pod.Labels},
		// Whether a migration that failed halfway may run again is for a person to say.
		Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: pod},
	}
}

// password holds a new value each time, so it must be applied with CreateOnly.
func password(site *webv1.Website) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: serverMeta(site, passwordName(site)),
		StringData: map[string]string{passwordKey: rand.Text()},
	}
}

func passwordName(site *webv1.Website) string { return site.Name + "-admin" }

func content(site *webv1.Website) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: serverMeta(site, site.Name), Data: site.Spec.Pages}
}

func deployment(site *webv1.Website, envRevision string) *appsv1.Deployment {
	pod := podTemplate(site, "server")
	if envRevision != "" {
		pod.Annotations = map[string]string{envRevisionAnnotation: envRevision}
	}
	pod.Spec.Volumes = []corev1.Volume{{Name: pagesVolume, VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: site.Name}},
	}}}

	server := &pod.Spec.Containers[0]
	server.VolumeMounts = []corev1.VolumeMount{{Name: pagesVolume, MountPath: "/usr/share/nginx/html", ReadOnly: true}}
	server.Ports = []corev1.ContainerPort{{Name: portName, ContainerPort: 8080}}
	server.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{
		TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString(portName)},
	}}
	server.Env = []corev1.EnvVar{{Name: "ADMIN_PASSWORD", ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: passwordName(site)}, Key: passwordKey,
		},
	}}}

	return &appsv1.Deployment{
		ObjectMeta: serverMeta(site, site.Name),
		Spec: appsv1.DeploymentSpec{
			Replicas: site.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: pod,
		},
	}
}

func service(site *webv1.Website) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: serverMeta(site, site.Name),
		Spec: corev1.ServiceSpec{
			Selector: labels(site, "server"),
			Ports:    []corev1.ServicePort{{Name: portName, Port: 80, TargetPort: intstr.FromString(portName)}},
		},
	}
}

func ingress(site *webv1.Website) *networkingv1.Ingress {
	if site.Spec.Host == "" {
		return nil
	}
	everything := networkingv1.HTTPIngressPath{
		Path:     "/",
		PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{
				Name: site.Name, Port: networkingv1.ServiceBackendPort{Name: portName},
			},
		},
	}
	rule := networkingv1.IngressRule{Host: site.Spec.Host}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{everything}}
	return &networkingv1.Ingress{
		ObjectMeta: serverMeta(site, site.Name),
		Spec:       networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{rule}},
	}
}

// podTemplate runs the site's image within the restricted Pod Security Standard.
func podTemplate(site *webv1.Website, component string) corev1.PodTemplateSpec {
	container := corev1.Container{
		Name:  component,
		Image: site.Spec.Image,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	if name := site.Spec.EnvSecretName; name != "" {
		container.EnvFrom = []corev1.EnvFromSource{{
			SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
		}}
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels(site, component)},
		Spec:       corev1.PodSpec{AutomountServiceAccountToken: new(false), Containers: []corev1.Container{container}},
	}
}

// serverMeta has no namespace and no owner reference, since the applier adds both.
func serverMeta(site *webv1.Website, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: labels(site, "server")}
}

// labels name the component, so that the Service sends nothing to a migration's pod.
func labels(site *webv1.Website, component string) map[string]string {
	return map[string]string{
		"app.kubernetes.io/name":      "website",
		"app.kubernetes.io/instance":  site.Name,
		"app.kubernetes.io/component": component,
	}
}
