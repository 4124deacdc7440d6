package controller_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

func TestSpecDecidesWhatExists(t *testing.T) {
	for name, test := range map[string]struct {
		spec         webv1.WebsiteSpec
		ingress, job bool
	}{
		"nothing optional": {},
		"a host":           {spec: webv1.WebsiteSpec{Host: "blog.example.com"}, ingress: true},
		"a migration":      {spec: webv1.WebsiteSpec{Migration: []string{"migrate"}}, job: true},
	} {
		objects := render(t, test.spec)
		if ingress, job := objects.Ingresses[0] != nil, objects.Jobs[0] != nil; ingress != test.ingress || job != test.job {
			t.Errorf("%s: there is an Ingress: %t; there is a Job: %t", name, ingress, job)
		}
	}
}

func TestServiceSelectsServersOnly(t *testing.T) {
	objects := render(t, webv1.WebsiteSpec{Migration: []string{"migrate"}})
	selector := labels.SelectorFromSet(objects.Services[0].Spec.Selector)
	if !selector.Matches(labels.Set(objects.Deployments[0].Spec.Template.Labels)) {
		t.Errorf("%s misses the servers", selector)
	}
	if selector.Matches(labels.Set(objects.Jobs[0].Spec.Template.Labels)) {
		t.Errorf("%s matches the migration", selector)
	}
}

func TestChangedSecretChangesOnlyTheDeployment(t *testing.T) {
	spec := webv1.WebsiteSpec{EnvSecretName: "env", Migration: []string{"migrate"}}
	secret := func(version string) client.Object {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "env", ResourceVersion: version}}
	}
	before, after := render(t, spec, secret("1")), render(t, spec, secret("2"))
	if cmp.Equal(before.Deployments[0].Spec.Template, after.Deployments[0].Spec.Template) {
		t.Error("the servers would not restart")
	}
	if diff := cmp.Diff(before.Jobs, after.Jobs); diff != "" {
		t.Errorf("the migration would run again (-before +after):\n%s", diff)
	}
}

func TestPasswordsDiffer(t *testing.T) {
	first, second := render(t, webv1.WebsiteSpec{}), render(t, webv1.WebsiteSpec{})
	if cmp.Equal(first.Secrets[0].StringData, second.Secrets[0].StringData) {
		t.Error("two sites would get one password")
	}
}

func TestSecretOfAnotherNamespaceWillNotDo(t *testing.T) {
	site := blog(webv1.WebsiteSpec{EnvSecretName: "env"})
	read := webv1ctrl.NewInMemoryWebsiteReader(site, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "other-team", Name: "env"}})
	if _, err := (controller.Renderer{}).RenderWebsite(t.Context(), site, read); !apierrors.IsNotFound(err) {
		t.Errorf("got the error %v, want NotFound", err)
	}
}

func TestOnlyAReadySiteGetsItsURL(t *testing.T) {
	for name, test := range map[string]struct {
		result apply.Result
		url    string
	}{
		"ready":   {url: "http://blog.team.svc"},
		"waiting": {result: apply.Result{Objects: []apply.Outcome{{Health: apply.Progressing}}}},
		"failed":  {result: apply.Result{Err: errors.New("over quota")}},
	} {
		site := blog(webv1.WebsiteSpec{})
		if err := (controller.Renderer{}).ObserveWebsite(t.Context(), site, test.result); err != nil || site.Status.URL != test.url {
			t.Errorf("%s: the URL is %q, want %q; error: %v", name, site.Status.URL, test.url, err)
		}
	}
}

func blog(spec webv1.WebsiteSpec) *webv1.Website {
	return &webv1.Website{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "blog"}, Spec: spec}
}

func render(t *testing.T, spec webv1.WebsiteSpec, inputs ...client.Object) webv1ctrl.WebsiteObjects {
	t.Helper()
	site := blog(spec)
	objects, err := controller.Renderer{}.RenderWebsite(t.Context(), site, webv1ctrl.NewInMemoryWebsiteReader(site, inputs...))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}
