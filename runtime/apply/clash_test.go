package apply_test

import (
	"context"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestPortThatWasEditedByHandIsRepaired(t *testing.T) {
	o := start(t)
	web := edited(service("web"), func(s *corev1.Service) { s.Spec.Ports[0].Name = "http" })
	o.apply(web)
	update(o, web, func(s *corev1.Service) {
		s.Spec.Ports[0].Port = 8080
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "debug", Port: 9000})
		s.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	})

	did(t, o.apply(web), "Updated Service web")
	live, ports := get(o, web), map[string]int32{}
	for _, port := range live.Spec.Ports {
		ports[port.Name] = port.Port
	}
	equal(t, "ports", ports, map[string]int32{"http": 80, "debug": 9000})
	equal(t, "their affinity", live.Spec.SessionAffinity, corev1.ServiceAffinityClientIP)
	o.rests(web)
}

func TestPortWithAFixedNodePortThatWasEditedByHandIsRepaired(t *testing.T) {
	o := start(t)
	web := edited(service("web"), func(s *corev1.Service) { s.Spec.Type, s.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, 30008 })
	o.apply(web)
	t.Cleanup(func() { _ = o.other.Delete(context.WithoutCancel(t.Context()), o.blank(web)) })
	before := get(o, web)
	update(o, web, func(s *corev1.Service) { s.Spec.Ports[0].Port = 8080 })
	did(t, o.apply(web), "Updated Service web")
	equal(t, "ports", get(o, web).Spec.Ports, before.Spec.Ports)
}

func fromSecret(d *appsv1.Deployment) {
	app(d).Env[0] = corev1.EnvVar{Name: "A", ValueFrom: &corev1.EnvVarSource{
		SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "s"}, Key: "k"},
	}}
}

func TestValueThatKubectlPutOverOurReferenceIsRepaired(t *testing.T) {
	o := start(t)
	web := deployment("web", fromSecret)
	o.apply(web)
	o.cluster.Kubectl(t, "set", "env", "-n", o.namespace, "deployment/web", "A=theirs", "C=3")
	o.catchUp(web)

	did(t, o.apply(deployment("web", fromSecret, image("app:2"))), "Updated Deployment web")
	equal(t, "variables", app(get(o, web)).Env, append(app(web).Env, corev1.EnvVar{Name: "C", Value: "3"}))
	o.rests(deployment("web", fromSecret, image("app:2")))
}

func TestClashIsResolvedWhicheverWriteFails(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		o := launch(t)
		o.apply(service("web"))
		update(o, service("web"), func(s *corev1.Service) { s.Spec.Ports[0].Port = 8080 })
		o.tuning = append(o.tuning, fault)
		o.restart()
		if _, err := o.unplanned(service("web")); err != nil {
			o.tuning = nil
			o.restart()
			o.apply(service("web"))
		}
		ports := get(o, service("web")).Spec.Ports
		equal(t, "ports", fmt.Sprint(len(ports), ports[0].Port), "1 80")
	})
}

func TestClashBesideAnImmutableFieldDoesNotPreventRecreation(t *testing.T) {
	o := start(t)
	o.apply(deployment("web"))
	update(o, deployment("web"), func(d *appsv1.Deployment) { app(d).Env = append(app(d).Env, corev1.EnvVar{Name: "C", Value: "theirs"}) })
	did(t, o.apply(apply.Recreate(deployment("web", newSelector, fromSecret, func(d *appsv1.Deployment) { app(d).Env[0].Name = "C" }))), "Recreated Deployment web")
}

func TestItemThatAnotherWriterEditedGoesWhenWeDropIt(t *testing.T) {
	o := start(t)
	o.apply(deployment("web", account("web")))
	update(o, deployment("web"), func(d *appsv1.Deployment) { app(d).Env[1].Value = "theirs" })
	o.apply(deployment("web", func(d *appsv1.Deployment) { app(d).Env = app(d).Env[:1] }))
	equal(t, "variables", app(get(o, deployment("web"))).Env, []corev1.EnvVar{{Name: "A", Value: "1"}})
}

func TestKeyThatAnotherWriterRepeatedIsRepaired(t *testing.T) {
	t.Parallel()
	for name, repeat := range map[string]func(*corev1.Container){
		"a variable": func(c *corev1.Container) { c.Env = append(c.Env, corev1.EnvVar{Name: "A", Value: "theirs"}) },
		"a port": func(c *corev1.Container) {
			c.Ports = append(c.Ports, corev1.ContainerPort{Name: "again", ContainerPort: 8080})
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.apply(deployment("web"))
			before := get(o, deployment("web"))
			update(o, before, func(d *appsv1.Deployment) { repeat(app(d)) })
			did(t, o.apply(deployment("web")), "Updated Deployment web")
			equal(t, "the container", app(get(o, before)), app(before))
			o.restart()
			did(t, o.apply(deployment("web")))
		})
	}
}

func TestInvalidObjectCostsOthersNothing(t *testing.T) {
	o := start(t)
	o.apply(deployment("web"))
	update(o, deployment("web"), func(d *appsv1.Deployment) { app(d).WorkingDir = "/theirs" })
	before := get(o, deployment("web"))
	_, err := o.try(deployment("web", typo))
	mentions(t, err, "imagePullPolicy")
	equal(t, "resourceVersion", get(o, before).ResourceVersion, before.ResourceVersion)
}

func TestUnknownFieldIsRefused(t *testing.T) {
	t.Parallel()
	closed := definition("closed.example.com", "Gadget")
	closed.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{
		Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{
			"spec": {Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"size": {Type: "integer"}}},
		},
	}
	_, err := envtest.InstallCRDs(controlPlane(t).Config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{closed}})
	must(t, err)
	for name, test := range map[string]struct {
		obj  client.Object
		path []string
	}{
		"built-in":           {untyped(t, deployment("web"))[0], []string{"spec", "replcas"}},
		"built-in, embedded": {untyped(t, deployment("web"))[0], []string{"spec", "template", "metadata", "lables"}},
		"custom":             {custom("closed.example.com", "Gadget", "a"), []string{"spec", "szie"}},
		"custom, at the top": {custom("closed.example.com", "Gadget", "a"), []string{"sepc"}},
	} {
		t.Run(name, func(t *testing.T) {
			o, good := start(t), test.obj.(*unstructured.Unstructured)
			bad := good.DeepCopy()
			must(t, unstructured.SetNestedField(bad.Object, "x", test.path...))
			_, err := o.try(bad)
			mentions(t, err, test.path[len(test.path)-1])

			_, err = o.try(good)
			must(t, err)
			o.refuses(bad, test.path[len(test.path)-1])
		})
	}
}
