package apply_test

import (
	"net/http"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

func frozen[T client.Object](obj T) T {
	switch obj := any(obj).(type) {
	case *corev1.ConfigMap:
		obj.Immutable = new(true)
	case *corev1.Secret:
		obj.Immutable = new(true)
	}
	return obj
}

func newSelector(d *appsv1.Deployment) {
	d.Spec.Selector.MatchLabels["app"], d.Spec.Template.Labels["app"] = "new", "new"
}

func typo(d *appsv1.Deployment) { app(d).ImagePullPolicy = "Alwys" }

// refuses asserts that a pass over obj fails with these words, and deletes nothing.
func (o *operator) refuses(obj client.Object, words ...string) {
	o.t.Helper()
	uid := get(o, obj).GetUID()
	_, err := o.try(obj)
	mentions(o.t, err, words...)
	equal(o.t, "deletes", o.requests(http.MethodDelete), nil)
	equal(o.t, "UID", get(o, obj).GetUID(), uid)
}

func TestOnlyAValidChangeToAnImmutableFieldRecreates(t *testing.T) {
	o := start(t)
	o.apply(deployment("web"))
	o.patch(deployment("web"), `{"metadata":{"labels":{"theirs":"x"}},"spec":{"replicas":4}}`)

	o.refuses(deployment("web", newSelector), "spec.selector", "not marked Recreate")
	o.refuses(apply.Recreate(deployment("web", typo)), "imagePullPolicy")
	o.refuses(apply.Recreate(deployment("web", typo, newSelector)), "imagePullPolicy")
	o.refuses(apply.Keep(apply.Recreate(deployment("web", newSelector))), "marked Keep")
	o.refuses(apply.Recreate(deployment("web", newSelector, func(d *appsv1.Deployment) { d.Labels = map[string]string{"bad": "!"} })), "metadata.labels")

	did(t, o.apply(apply.Recreate(deployment("web", newSelector))), "Recreated Deployment web")
	o.rests(apply.Recreate(deployment("web", newSelector)))
	o.apply(deployment("web", newSelector, image("app:2")))
	web := get(o, deployment("web"))
	equal(t, "their label and replicas", []any{web.Labels["theirs"], *web.Spec.Replicas}, []any{"x", int32(4)})
}

func TestAnUpdateOnlyPolicyDoesNotRecreate(t *testing.T) {
	o := start(t)
	o.apply(deployment("web"))
	for _, obj := range decode(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: `+o.namespace+`}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+o.namespace+`}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]
  validations: [{expression: "object.spec.template == oldObject.spec.template"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: `+o.namespace+`}
spec: {policyName: `+o.namespace+`, validationActions: [Deny]}`) {
		create(o, obj)
	}
	o.eventually("the policy holds", func() bool {
		return o.other.Update(t.Context(), edited(get(o, deployment("web")), image("app:2")), client.DryRunAll) != nil
	})
	o.refuses(apply.Recreate(deployment("web", image("app:2"))), "ValidatingAdmissionPolicy")
}

func TestAWebhookThatCallsAFieldImmutableDoesNotRecreate(t *testing.T) {
	o := start(t)
	o.apply(secret("s", "k", "1"))
	o.webhook("secrets", secret("probe"), func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		refusal := apierrors.NewInvalid(widgetKind.GroupKind(), r.Name, field.ErrorList{field.Forbidden(field.NewPath("data"), "immutable")})
		return admissionv1.AdmissionResponse{Allowed: r.Operation != admissionv1.Update, Result: &refusal.ErrStatus}
	})
	o.refuses(secret("s", "k", "2"), `admission webhook "hook.example.com"`)
}

func TestImmutableConfigurationConvergesByDefault(t *testing.T) {
	t.Parallel()
	binary := &corev1.ConfigMap{ObjectMeta: named("c"), BinaryData: map[string][]byte{"k": []byte("2")}}
	for name, test := range map[string]struct {
		before, after client.Object
		meddling      string
		action        apply.Action
	}{
		"an immutable ConfigMap changes": {frozen(configMap("c", "k", "1")), frozen(configMap("c", "k", "2")), `{}`, apply.Recreated},
		"someone made ours immutable":    {configMap("c", "k", "1"), configMap("c", "k", "2"), `{"immutable":true}`, apply.Recreated},
		"a key moves to binaryData":      {configMap("c", "k", "1"), binary, `{}`, apply.Updated},
		"an immutable one loses a key":   {frozen(configMap("c", "k", "1", "l", "2")), frozen(configMap("c", "k", "1")), `{}`, apply.Recreated},
		"a Secret changes its type":      {secret("c"), edited(secret("c"), func(s *corev1.Secret) { s.Type = "example.com/t" }), `{}`, apply.Recreated},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.apply(test.before)
			o.patch(test.before, `{"metadata":{"labels":{"theirs":"x"},"annotations":{"theirs":"y"}}}`)
			o.patch(test.before, test.meddling)

			equal(t, "action", o.apply(test.after).Objects[0].Action, test.action)
			o.rests(test.after)
			o.apply(edited(test.after.DeepCopyObject().(client.Object), func(obj client.Object) { obj.SetLabels(map[string]string{"ours": "z"}) }))
			live := get(o, test.after)
			equal(t, "their marks", live.GetLabels()["theirs"]+live.GetAnnotations()["theirs"], "xy")
		})
	}
}

func TestOthersLabelsOutliveASecondRecreation(t *testing.T) {
	o := start(t)
	o.apply(frozen(configMap("c", "k", "1")))
	o.patch(configMap("c"), `{"metadata":{"labels":{"theirs":"x"}}}`)
	for _, value := range []string{"2", "3"} {
		did(t, o.apply(frozen(configMap("c", "k", value))), "Recreated ConfigMap c")
		equal(t, "their label", get(o, configMap("c")).Labels["theirs"], "x")
	}
}

func TestAnotherWritersKeysPreventRecreation(t *testing.T) {
	o := start(t)
	o.apply(configMap("c", "k", "1"))
	o.patch(configMap("c"), `{"data":{"theirs":"x"},"immutable":true}`)
	o.refuses(configMap("c", "k", "2"), `"theirs"`, "Recreate")
	did(t, o.apply(apply.Recreate(configMap("c", "k", "2"))), "Recreated ConfigMap c")
}

func TestBindingsAndClaimsAreNotRecreatedByDefault(t *testing.T) {
	o := start(t)
	binding := func(role string) client.Object {
		return &rbacv1.RoleBinding{ObjectMeta: named("b"), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role}}
	}
	o.apply(binding("view"), claim("data"))
	o.refuses(binding("edit"), "roleRef", "not marked Recreate")
	o.refuses(apply.Recreate(edited(claim("data"), func(c *corev1.PersistentVolumeClaim) { c.Spec.AccessModes[0] = corev1.ReadWriteMany })), "Disposable")
}

func TestRecreatedStatefulSetLeavesItsPods(t *testing.T) {
	needsControllers(t)
	o := start(t)
	o.apply(statefulSet("db"))
	old := get(o, statefulSet("db"))
	pod := &corev1.Pod{ObjectMeta: named("db-0"), Spec: old.Spec.Template.Spec}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(old, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	create(o, pod)
	o.survive(pod)
	o.patch(old, `{"metadata":{"labels":{"theirs":"x"}}}`)

	renamed := apply.Recreate(edited(statefulSet("db"), func(s *appsv1.StatefulSet) { s.Spec.ServiceName = "other" }))
	result := o.follow(renamed)
	equal(t, "message", result.Condition().Message, "waiting for StatefulSet "+o.namespace+"/db to be deleted")
	o.eventually("it is recreated", func() bool {
		live := o.blank(old)
		return o.other.Get(t.Context(), o.key(old), live) == nil && live.GetUID() != old.UID
	})
	o.Quiet(t)
	o.survive(pod)
	equal(t, "their label", get(o, old).Labels["theirs"], "x")
}
