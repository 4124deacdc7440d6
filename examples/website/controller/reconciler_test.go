package controller_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/mock/gomock"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/applymock"
)

func TestSpecDecidesWhatExists(t *testing.T) {
	always := []string{"Secret blog-admin", "ConfigMap blog", "Deployment blog", "Service blog"}
	for name, test := range map[string]struct {
		spec webv1.WebsiteSpec
		want []string
	}{
		"nothing optional": {want: always},
		"a host":           {webv1.WebsiteSpec{Host: "blog.example.com"}, slices.Concat(always, []string{"Ingress blog"})},
		"a migration":      {webv1.WebsiteSpec{Migration: []string{"migrate"}}, slices.Concat([]string{"Job blog-migration"}, always)},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, obj := range applied(t, test.spec) {
				got = append(got, reflect.TypeOf(obj).Elem().Name()+" "+obj.GetName())
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("objects differ (-want +got):\n%s", diff)
			}
		})
	}
}

func TestServiceSelectsServersOnly(t *testing.T) {
	objects := applied(t, webv1.WebsiteSpec{Migration: []string{"migrate"}})
	selector := labels.SelectorFromSet(find[*corev1.Service](t, objects).Spec.Selector)
	if pod := find[*appsv1.Deployment](t, objects).Spec.Template; !selector.Matches(labels.Set(pod.Labels)) {
		t.Errorf("%s misses the servers", selector)
	}
	if pod := find[*batchv1.Job](t, objects).Spec.Template; selector.Matches(labels.Set(pod.Labels)) {
		t.Errorf("%s matches the migration", selector)
	}
}

func TestChangedSecretChangesOnlyTheDeployment(t *testing.T) {
	spec := webv1.WebsiteSpec{EnvSecretName: "env", Migration: []string{"migrate"}}
	secret := func(version string) client.Object {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "env", ResourceVersion: version}}
	}
	before, after := applied(t, spec, secret("1")), applied(t, spec, secret("2"))
	if cmp.Equal(find[*appsv1.Deployment](t, before).Spec.Template, find[*appsv1.Deployment](t, after).Spec.Template) {
		t.Error("the servers would not restart")
	}
	if diff := cmp.Diff(find[*batchv1.Job](t, before), find[*batchv1.Job](t, after)); diff != "" {
		t.Errorf("the migration would run again (-before +after):\n%s", diff)
	}
}

func TestPasswordsDiffer(t *testing.T) {
	first, second := applied(t, webv1.WebsiteSpec{}), applied(t, webv1.WebsiteSpec{})
	if cmp.Equal(find[*corev1.Secret](t, first).StringData, find[*corev1.Secret](t, second).StringData) {
		t.Error("two sites would get one password")
	}
}

func TestStatusFollowsTheResult(t *testing.T) {
	for name, test := range map[string]struct {
		result apply.Result
		url    string
	}{
		"ready":   {url: "http://blog.team.svc"},
		"waiting": {result: apply.Result{Objects: []apply.Outcome{{Health: apply.Progressing}}}},
		"failed":  {result: apply.Result{Err: errors.New("over quota")}},
	} {
		t.Run(name, func(t *testing.T) {
			site := blog(webv1.WebsiteSpec{})
			reconciler, applier := newReconciler(t)
			applier.EXPECT().Apply(gomock.Any(), site, gomock.Any()).Return(test.result, test.result.Err)

			if _, err := reconciler.ReconcileWebsite(t.Context(), site); !errors.Is(err, test.result.Err) {
				t.Errorf("got error %v, want %v", err, test.result.Err)
			}
			expectStatus(t, site, test.url, test.result.Condition())
		})
	}
}

func TestNothingIsAppliedWithoutTheSecret(t *testing.T) {
	site := blog(webv1.WebsiteSpec{EnvSecretName: "env"})
	reconciler, _ := newReconciler(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "other-team", Name: "env"}})

	if _, err := reconciler.ReconcileWebsite(t.Context(), site); err != nil {
		t.Errorf("got error %v, want a quiet wait", err)
	}
	expectStatus(t, site, "", metav1.Condition{
		Type: "Ready", Status: metav1.ConditionFalse, ObservedGeneration: site.Generation,
		Reason: "SecretMissing", Message: `waiting for Secret "env", which spec.envSecretName names`,
	})
}

func blog(spec webv1.WebsiteSpec) *webv1.Website {
	return &webv1.Website{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "blog", Generation: 3}, Spec: spec}
}

func newReconciler(t *testing.T, secrets ...client.Object) (*controller.Reconciler, *applymock.MockApplier) {
	applier := applymock.NewMockApplier(gomock.NewController(t))
	return &controller.Reconciler{Applier: applier, Cache: fake.NewClientBuilder().WithObjects(secrets...).Build()}, applier
}

// applied returns what one reconcile gives the applier, without the nil objects that it would skip.
func applied(t *testing.T, spec webv1.WebsiteSpec, secrets ...client.Object) (objects []client.Object) {
	t.Helper()
	site := blog(spec)
	reconciler, applier := newReconciler(t, secrets...)
	applier.EXPECT().Apply(gomock.Any(), site, gomock.Any()).DoAndReturn(
		func(_ context.Context, _ client.Object, desired ...client.Object) (apply.Result, error) {
			objects = desired
			return apply.Result{}, nil
		})
	if _, err := reconciler.ReconcileWebsite(t.Context(), site); err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(objects, func(obj client.Object) bool { return reflect.ValueOf(obj).IsNil() })
}

func find[T client.Object](t *testing.T, objects []client.Object) (found T) {
	t.Helper()
	for _, obj := range objects {
		if found, ok := obj.(T); ok {
			return found
		}
	}
	t.Fatalf("no %T was applied", found)
	return found
}

func expectStatus(t *testing.T, site *webv1.Website, url string, ready metav1.Condition) {
	t.Helper()
	want := webv1.WebsiteStatus{URL: url, Conditions: []metav1.Condition{ready}}
	if diff := cmp.Diff(want, site.Status, cmpopts.IgnoreFields(metav1.Condition{}, "LastTransitionTime")); diff != "" {
		t.Errorf("status differs (-want +got):\n%s", diff)
	}
}
