package apply_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (o *operator) plainApply(obj client.Object) error {
	o.t.Helper()
	return o.applyAs("plain", obj, o.blank(obj))
}

// TestServerBehavesAsTheApplierAssumes says which workaround to revisit when a new Kubernetes differs.
func TestServerBehavesAsTheApplierAssumes(t *testing.T) {
	t.Parallel()
	for name, check := range map[string]func(*operator){
		"an impossible resourceVersion creates, and never adopts": func(o *operator) {
			impossible := edited(configMap("c"), func(c *corev1.ConfigMap) { c.ResourceVersion = "9223372036854775807" })
			must(o.t, o.plainApply(impossible))
			equal(o.t, "a conflict", apierrors.IsConflict(o.plainApply(impossible)), true)
		},
		"an apply with a uid never creates, and a wrong one is invalid": func(o *operator) {
			stale := edited(configMap("c"), func(c *corev1.ConfigMap) { c.UID = "stale" })
			equal(o.t, "a conflict", apierrors.IsConflict(o.plainApply(stale)), true)
			create(o, configMap("c"))
			mentions(o.t, o.plainApply(stale), "is invalid: metadata.uid")
		},
		"no apply removes a field of a Create": func(o *operator) {
			must(o.t, o.other.Create(o.t.Context(), in(o.namespace, configMap("c", "first", "x")), client.FieldOwner("plain")))
			must(o.t, o.plainApply(configMap("c", "first", "x")))
			must(o.t, o.plainApply(configMap("c")))
			equal(o.t, "data", get(o, configMap("c")).Data["first"], "x")
		},
		"dropped replicas fall to 1": func(o *operator) {
			must(o.t, o.plainApply(deployment("d", replicas(5))))
			must(o.t, o.plainApply(deployment("d")))
			equal(o.t, "replicas", *get(o, deployment("d")).Spec.Replicas, 1)
		},
		"pull secrets are one value": func(o *operator) {
			create(o, serviceAccount("a", "theirs"))
			must(o.t, o.plainApply(serviceAccount("a", "ours")))
			equal(o.t, "pull secrets", get(o, serviceAccount("a")).ImagePullSecrets, serviceAccount("", "ours").ImagePullSecrets)
		},
		"a typed role without rules wipes them": func(o *operator) {
			role := create(o, clusterRole(o.namespace))
			empty := clusterRole(o.namespace)
			empty.Rules = nil
			must(o.t, o.plainApply(empty))
			equal(o.t, "rules", get(o, role).Rules, nil)
		},
		"a placeholder wipes an injected caBundle": func(o *operator) {
			hooks := create(o, webhooks(o.namespace, "ca"))
			must(o.t, o.plainApply(webhooks(o.namespace, "\n")))
			equal(o.t, "caBundle", string(get(o, hooks).Webhooks[0].ClientConfig.CABundle), "\n")
		},
		"the defaulted rollingUpdate makes Recreate invalid": func(o *operator) {
			must(o.t, o.plainApply(deployment("d")))
			mentions(o.t, o.plainApply(deployment("d", func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })), "rollingUpdate: Forbidden")
		},
		"a repeated variable is refused": func(o *operator) {
			mentions(o.t, o.plainApply(deployment("d", func(d *appsv1.Deployment) { app(d).Env[1].Name = "A" })), "duplicate entries")
		},
		"a wrongly typed Secret is quoted in the error": func(o *operator) {
			wrong := untyped(o.t, secret("s"))[0].(*unstructured.Unstructured)
			wrong.Object["immutable"] = "hunter2"
			mentions(o.t, o.plainApply(wrong), "hunter2")
		},
		"annotating a Deployment is a new generation": func(o *operator) {
			o.patch(create(o, deployment("d")), `{"metadata":{"annotations":{"k":"v"}}}`)
			equal(o.t, "generation", get(o, deployment("d")).Generation, 2)
		},
		"orphaning strips references while a finalizer holds the owner": func(o *operator) {
			child := o.heldOwnersChild()
			o.deleteOwnerOrphaning()
			o.eventually("only our finalizer is left", func() bool { return len(get(o, o.owner).Finalizers) == 1 })
			equal(o.t, "owners", get(o, child).OwnerReferences, nil)
		},
		"foreground deletion takes children while a finalizer holds the owner": func(o *operator) {
			child := o.heldOwnersChild()
			o.delete(o.owner, client.PropagationPolicy("Foreground"))
			o.awaitGone(child)
			equal(o.t, "the owner exists", exists(o, o.owner), true)
		},
	} {
		t.Run(name, func(t *testing.T) { check(start(t)) })
	}
}

func (o *operator) heldOwnersChild() *corev1.ConfigMap {
	o.t.Helper()
	o.patch(o.owner, `{"metadata":{"finalizers":["example.com/hold"]}}`)
	child := create(o, controlledBy(o.owner, configMap("child")))
	o.survive(child)
	return child
}
