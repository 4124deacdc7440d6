package apply_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestOptionalKindThatArrivesWithoutADefinitionIsFound(t *testing.T) {
	var upgraded atomic.Bool
	o := start(t, intercepted(func(r reconciletest.Request, send sender) (*http.Response, error) {
		if strings.HasPrefix(r.Path, "/apis/policy") && !upgraded.Load() {
			return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
		}
		return send()
	}))
	budget := func(name string) client.Object {
		return apply.Optional(&policyv1.PodDisruptionBudget{ObjectMeta: named(name)})
	}
	did(t, o.follow(configMap("c"), budget("waiting")), "Created ConfigMap c", "Skipped PodDisruptionBudget waiting")

	upgraded.Store(true)
	result, err := o.applier.Apply(t.Context(), create(o, widget("next")), budget("next"))
	must(t, err)
	did(t, result, "Created PodDisruptionBudget next")
	o.eventually("the waiting owner has its object", func() bool { return exists(o, budget("waiting")) })
}

func TestNamespaceThatGoesWithItsRoleAffectsOnlyItsOwnSets(t *testing.T) {
	var doomed string
	o := start(t, restricted(), func(o *operator) {
		doomed = o.cluster.Namespace(o.t)
		o.options.Namespaces = []string{o.namespace, doomed}
		for _, name := range o.options.Namespaces {
			create(o, in(name, &rbacv1.Role{ObjectMeta: named("operator"), Rules: []rbacv1.PolicyRule{allow("", "configmaps", "*"), allow("", "secrets", "*")}}))
			create(o, in(name, &rbacv1.RoleBinding{
				ObjectMeta: named("operator"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "operator"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: o.namespace}},
			}))
			reconciletest.Eventually(o.t, func() error { return o.user.Client.List(o.t.Context(), &corev1.SecretList{}, client.InNamespace(name)) })
		}
	})
	o.apply(configMap("a"))
	o.delete(namespace(doomed))
	o.eventually("the rights are gone", func() bool {
		return apierrors.IsForbidden(o.user.Client.List(t.Context(), &corev1.SecretList{}, client.InNamespace(doomed)))
	})

	did(t, o.apply(configMap("a"), secret("b")), "Created Secret b")
	o.restart()
	did(t, o.apply(configMap("a", "k", "v")), "Updated ConfigMap a", "Deleted Secret b")
	_, err := o.applier.Apply(t.Context(), create(o, widget("affected")), in(doomed, configMap("c")))
	mentions(t, err, doomed, "forbidden")
	result, err := o.applier.Delete(t.Context(), get(o, o.owner))
	must(t, err)
	did(t, result, "Deleted ConfigMap a")
}

// hangingWebhook returns 80 objects that a webhook never answers for, and calls asked for each request.
func (o *operator) hangingWebhook(timeout int, asked func()) (objects []client.Object) {
	o.t.Helper()
	o.webhook("configmaps", configMap("probe"), func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if r.Name != "probe" {
			asked()
			<-o.t.Context().Done()
		}
		return admissionv1.AdmissionResponse{Allowed: true}
	})
	o.patch(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: named(o.namespace)}, fmt.Sprintf(`{"webhooks":[{"name":"hook.example.com","timeoutSeconds":%d}]}`, timeout))
	for i := range 80 {
		objects = append(objects, configMap(fmt.Sprint("c", i)))
	}
	return objects
}

const parallelWrites = 8

func TestPassStartsNoWriteAfterATimeOut(t *testing.T) {
	o := start(t)
	var asked atomic.Int64
	result, err := o.unplanned(o.hangingWebhook(2, func() { asked.Add(1) })...)
	mentions(t, err, "hook.example.com")
	equal(t, "terminal", terminal(err), false)
	if asked.Load() > parallelWrites {
		t.Errorf("the webhook was asked %d times:\n%s", asked.Load(), apply.Plan(result))
	}
}

func TestPassStartsNoWriteOnceItIsCancelled(t *testing.T) {
	o := start(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	objects := o.hangingWebhook(30, cancel)
	o.ClearRequests()
	_, err := o.applier.Apply(ctx, o.owner, objects...)
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	if sent := o.requests(http.MethodPatch); len(sent) > parallelWrites+1 { // One is the record.
		t.Errorf("it sent %v", sent)
	}
}
