package apply_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func controlledBy[T client.Object](owner *Widget, obj T) T {
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, widgetKind)})
	return obj
}

func TestTakenNameIsAnErrorUntilItIsFree(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		occupy func(o *operator)
		holder string
	}{
		"by a stranger": {func(o *operator) { create(o, configMap("a", "k", "theirs")) }, ""},
		"by an object that our apply would make invalid": {func(o *operator) {
			create(o, edited(configMap("a", "k", "theirs"), func(c *corev1.ConfigMap) { c.Immutable = new(true) }))
		}, ""},
		"by another controller": {func(o *operator) {
			create(o, controlledBy(create(o, widget("rival")), configMap("a", "k", "theirs")))
		}, "Widget rival"},
		"by another owner's set": {func(o *operator) {
			_, err := o.applier.Apply(o.t.Context(), create(o, widget("rival")), apply.Keep(configMap("a", "k", "theirs")))
			must(o.t, err)
		}, "/rival"},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			test.occupy(o)
			theirs := get(o, configMap("a"))
			attempts := []client.Object{configMap("a", "k", "ours")}
			if test.holder != "" {
				attempts = append(attempts, apply.Adopt(configMap("a", "k", "ours")))
			}
			for _, attempt := range attempts {
				result, err := o.try(attempt)
				taken, ok := errors.AsType[*apply.TakenError](err)
				if !ok || terminal(err) {
					t.Fatalf("got %v, want a TakenError that is retried", err)
				}
				contains(t, taken.Holder, test.holder)
				mentions(t, err, "ConfigMap "+o.namespace+"/a")
				equal(t, "reason", result.Condition().Reason, apply.ReasonNameTaken)
				equal(t, "their object", get(o, configMap("a")), theirs)
			}

			o.follow(configMap("a", "k", "ours"))
			o.delete(configMap("a"))
			o.eventually("the name is ours", func() bool { return exists(o, configMap("a")) })
			o.Quiet(t)
		})
	}
}

func TestAdopt(t *testing.T) {
	o := start(t)
	create(o, configMap("stranger", "k", "theirs", "extra", "theirs"))
	gone := create(o, widget("gone"))
	_, err := o.applier.Apply(t.Context(), gone, apply.Keep(configMap("abandoned")))
	must(t, err)
	update(o, gone, func(w *Widget) { w.Finalizers = nil })
	o.delete(gone)
	// The collector leaves alone an object whose owner is of a kind that is not served.
	create(o, edited(controlledBy(gone, configMap("widowed")), func(c *corev1.ConfigMap) {
		c.OwnerReferences[0].APIVersion = "uninstalled.example.com/v1"
	}))

	set := []client.Object{apply.Adopt(configMap("stranger", "k", "ours")), apply.Adopt(configMap("abandoned")), apply.Adopt(configMap("widowed"))}
	did(t, o.apply(set...), "Updated ConfigMap stranger", "Updated ConfigMap abandoned", "Updated ConfigMap widowed")
	equal(t, "data", get(o, configMap("stranger")).Data, map[string]string{"k": "ours", "extra": "theirs"})
	for _, obj := range set {
		equal(t, "owners", get(o, obj).GetOwnerReferences(), controlledBy(o.owner, configMap("")).OwnerReferences)
	}
	o.rests(set...)
}

func TestMemberTakenByAnotherControllerIsLeftAlone(t *testing.T) {
	o := start(t)
	o.apply(configMap("a", "k", "ours"), configMap("stays"))
	rival := create(o, widget("rival"))
	update(o, configMap("a"), func(a *corev1.ConfigMap) { controlledBy(rival, a).Data["k"] = "theirs" })

	_, err := o.try(configMap("a", "k", "ours"), configMap("stays"))
	mentions(t, err, "belongs to its controller, Widget rival")
	did(t, o.apply(configMap("stays")), "Released ConfigMap a")
	equal(t, "data", get(o, configMap("a")).Data["k"], "theirs")
}

func TestChildrenOfAnOlderOperatorAreAdopted(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		previous []string
		env      int
	}{"alone": {nil, 2}, "with PreviousManagers": {[]string{"other"}, 1}} {
		t.Run(name, func(t *testing.T) {
			o := start(t, func(o *operator) { o.options.PreviousManagers = test.previous })
			old := create(o, controlledBy(o.owner, deployment("web", replicas(3))))
			update(o, old, image("app:2"))
			ip := create(o, controlledBy(o.owner, service("web"))).Spec.ClusterIP
			create(o, controlledBy(o.owner, claim("data")))

			set := []client.Object{deployment("web", func(d *appsv1.Deployment) { app(d).Env = app(d).Env[:1] }), service("web"), claim("data")}
			_, err := o.unplanned(set...)
			must(t, err)
			web := get(o, old)
			equal(t, "UID, image and replicas", []any{web.UID, app(web).Image, *web.Spec.Replicas}, []any{old.UID, "app:1", int32(3)})
			equal(t, "variables", len(app(web).Env), test.env)
			equal(t, "cluster IP", get(o, service("web")).Spec.ClusterIP, ip)
			equal(t, "owners of the claim", get(o, claim("data")).OwnerReferences, nil)
			o.rests(set...)
		})
	}
}

func TestRenamedFieldManagerKeepsItsObjects(t *testing.T) {
	o := start(t)
	far := in(o.cluster.Namespace(t), configMap("far", "old", "x"))
	hook := apply.HookDelete(apply.Hook(apply.PreSync, secret("hook")), apply.HookSucceeded)
	o.apply(hook, configMap("a", "old", "x"), far, clusterRole(o.namespace))

	o.options = apply.Options{FieldManager: o.namespace + "-new", PreviousManagers: []string{o.namespace}}
	o.restart()
	set := []client.Object{hook, configMap("a", "new", "y"), in(far.Namespace, configMap("far", "new", "y"))}
	want := []string{"Updated ConfigMap a", "Updated ConfigMap far", "Deleted ClusterRole " + o.namespace}
	plan, err := o.applier.Plan(t.Context(), get(o, o.owner), set...)
	must(t, err)
	did(t, apply.Result(plan), want...)
	result, err := o.unplanned(set...)
	must(t, err)
	did(t, result, want...)
	equal(t, "data", get(o, far).Data, map[string]string{"new": "y"})
	equal(t, "records and finalizers", []any{len(get(o, o.owner).Annotations), get(o, o.owner).Finalizers}, []any{1, []string{o.applier.FinalizerName()}})
	o.rests(set...)

	o.delete(o.owner)
	o.awaitGone(o.owner, configMap("a"), far)
}

func TestServerThatMindsTheResourceVersionOfACreate(t *testing.T) {
	var refuse atomic.Bool
	o := start(t, intercepted(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Method != http.MethodPatch || !strings.Contains(r.Path, "/configmaps/") || !refuse.CompareAndSwap(true, false) {
			return send()
		}
		response := reconciletest.ServerError()
		response.Body = io.NopCloser(strings.NewReader(
			`{"kind":"Status","apiVersion":"v1","status":"Failure","code":500,"message":"resourceVersion should not be set on objects to be created"}`))
		return response, nil
	}))
	refuse.Store(true)
	result, err := o.unplanned(configMap("a"))
	must(t, err)
	did(t, result, "Created ConfigMap a")

	create(o, configMap("theirs"))
	refuse.Store(true)
	_, err = o.unplanned(configMap("a"), configMap("theirs"))
	mentions(t, err, "not ours")
}

func TestApplyInAReconcileNeedsDependents(t *testing.T) {
	o := start(t)
	unwired, err := apply.New(o, apply.Options{FieldManager: "unwired"})
	must(t, err)
	result := o.handle(func(ctx context.Context, owner *Widget) (apply.Result, error) {
		return unwired.Apply(ctx, owner, configMap("a"))
	})
	mentions(t, result.Err, "Options.Dependents")
	equal(t, "a exists", exists(o, configMap("a")), false)
}
