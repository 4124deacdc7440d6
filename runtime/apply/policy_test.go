package apply_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestCreateOnly(t *testing.T) {
	o := start(t)
	password := func(value string) client.Object { return apply.CreateOnly(secret("password", "k", value)) }
	held := func() string { return string(get(o, secret("password")).Data["k"]) }
	o.apply(password("first"))
	o.restart()
	o.rests(password("second"))

	o.patch(secret("password"), `{"metadata":{"labels":null},"stringData":{"k":"theirs"}}`)
	did(t, o.apply(password("third")), "Updated Secret password")
	o.rests(password("fourth"))
	equal(t, "the value", held(), "theirs")

	o.wakes(func() { o.delete(secret("password")) })
	o.apply(password("fifth"))
	equal(t, "the value after a deletion", held(), "fifth")
	did(t, o.apply(configMap("a")), "Created ConfigMap a", "Deleted Secret password")
}

func TestIgnore(t *testing.T) {
	o := start(t)
	web := func(edits ...func(*appsv1.Deployment)) client.Object {
		return apply.Ignore(apply.Ignore(deployment("web", edits...), "spec.replicas"), "spec.template.spec.containers[name=app].image")
	}
	held := func() []any {
		live := get(o, deployment("web"))
		return []any{*live.Spec.Replicas, app(live).Image}
	}
	relabel := func(value string) func(*appsv1.Deployment) {
		return func(d *appsv1.Deployment) { d.Labels = map[string]string{"v": value} }
	}
	o.apply(web(replicas(3)))
	o.rests(web(replicas(4), image("app:2")))
	o.apply(web(replicas(4), image("app:2"), relabel("1")))
	equal(t, "while we own the paths", held(), []any{int32(3), "app:1"})

	o.scale(deployment("web"), 7)
	update(o, deployment("web"), image("app:theirs"))
	o.rests(web(relabel("1")))
	o.apply(web(relabel("2")))
	equal(t, "once others do", held(), []any{int32(7), "app:theirs"})
	for _, entry := range get(o, deployment("web")).ManagedFields {
		if fields := entry.FieldsV1.GetRawString(); entry.Manager == o.namespace && (strings.Contains(fields, "f:replicas") || strings.Contains(fields, `f:image"`)) {
			t.Errorf("we still own an ignored path: %s", fields)
		}
	}
}

func TestIgnoreInsideAnAtomicValue(t *testing.T) {
	o := start(t)
	web := apply.Ignore(edited(service("web"), func(s *corev1.Service) { s.Spec.Selector["example.com/colour"] = "blue" }), "spec.selector[example.com/colour]")
	o.apply(web)
	o.patch(web, `{"spec":{"selector":{"example.com/colour":"green","app":"theirs"}}}`)
	o.apply(web)
	equal(t, "selector", get(o, web).Spec.Selector, map[string]string{"app": "web", "example.com/colour": "green"})
	o.rests(web)
}

func TestSkippedObjectsAreNeitherWrittenNorPruned(t *testing.T) {
	o := start(t)
	o.apply(configMap("a", "k", "1"), secret("stays"))
	set := []client.Object{
		apply.Hook(apply.Skip, configMap("a", "k", "2")), apply.Hook(apply.Skip, service("never")),
		apply.Hook(apply.Skip, custom("unknown.example.com", "Gadget", "g")), secret("stays"),
	}
	did(t, o.apply(set...), "Skipped ConfigMap a", "Skipped Service never", "Skipped Gadget g")
	o.rests(set...)
	equal(t, "a, and whether the Service exists", []any{get(o, configMap("a")).Data["k"], exists(o, service("never"))}, []any{"1", false})
	did(t, o.apply(secret("stays")), "Deleted ConfigMap a")
}

func TestUpdater(t *testing.T) {
	calls := 0
	o := start(t, func(o *operator) {
		o.options.Updaters = map[schema.GroupKind]apply.Updater{{Kind: "Secret"}: func(ctx context.Context, live, desired client.Object) (bool, error) {
			calls++
			current, value := live.(*corev1.Secret), string(desired.(*corev1.Secret).Data["k"])
			switch value {
			case "decline":
				return false, nil
			case "fail":
				return false, errors.New("not today")
			case "panic":
				panic("oops")
			}
			current.Data["k"], current.Data["by"] = []byte(value), []byte("updater")
			return true, o.other.Update(ctx, current)
		}}
	})
	pass := func(value string) error {
		_, err := o.unplanned(secret("s", "k", value))
		return err
	}
	held := func() []any {
		data := get(o, secret("s")).Data
		return []any{string(data["k"]), string(data["by"]), calls}
	}
	must(t, pass("1"))
	equal(t, "after creating", held(), []any{"1", "", 0})
	plan, err := o.applier.Plan(t.Context(), o.owner, secret("s", "k", "2"))
	must(t, err)
	did(t, apply.Result(plan), "Updated Secret s")
	must(t, pass("2"))
	equal(t, "after a change", held(), []any{"2", "updater", 1})
	o.restart()
	o.rests(secret("s", "k", "2"))

	o.restart()
	mentions(t, pass("fail"), "Secret", "not today")
	mentions(t, pass("panic"), "Secret", "oops")
	must(t, pass("decline"))
	equal(t, "after it declines", held(), []any{"decline", "updater", 4})
}

func TestBadInputIsRefusedBeforeAnyWrite(t *testing.T) {
	o := start(t, func(o *operator) { o.options.Namespaces = []string{o.namespace} })
	o.apply(configMap("old"))
	annotated := func(key, value string) client.Object {
		return edited(configMap("bad"), func(c *corev1.ConfigMap) { c.Annotations = map[string]string{"reconciler-gen.dev/" + key: value} })
	}
	raw := func(metadata map[string]any) client.Object {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}}
	}
	type stranger struct{ corev1.ConfigMap }
	for want, bad := range map[string]client.Object{
		"good: it is in the set twice":                           in(o.namespace, configMap("good")),
		"metadata.name must be set":                              configMap(""),
		"only a hook may have a generateName":                    raw(map[string]any{"generateName": "bad-"}),
		"metadata.labels.port must be a string":                  raw(map[string]any{"name": "bad", "labels": map[string]any{"port": 80}}),
		"metadata.namespace must be a string":                    raw(map[string]any{"name": "bad", "namespace": 2024}),
		"may not contain '/'":                                    configMap("../secrets/bad"),
		`"elsewhere" is not in Options.Namespaces`:               in("elsewhere", configMap("bad")),
		"must have an apiVersion and a kind":                     &unstructured.Unstructured{},
		"add its package to the manager's scheme":                &stranger{*configMap("bad")},
		"it is the owner itself":                                 widget("owner"),
		"another controller, Widget rival":                       controlledBy(edited(widget("rival"), func(w *Widget) { w.UID = "1" }), configMap("bad")),
		`container "app" sets the variable "A" twice`:            deployment("bad", func(d *appsv1.Deployment) { app(d).Env[1].Name = "A" }),
		`bad: annotation reconciler-gen.dev/hook: unknown phase`: apply.Hook("PreSnyc", job("bad", "j:1")),
		`the wave "first" is not a whole number`:                 annotated("wave", "first"),
		`unknown value "yes"`:                                    annotated("keep", "yes"),
		"kepe: there is no such policy":                          annotated("kepe", "true"),
		`unknown delete policy "Never"`:                          apply.HookDelete(job("bad", "j:1"), "Never"),
		`cannot read the path "/spec/replicas"`:                  apply.Ignore(deployment("bad"), "/spec/replicas"),
		`cannot read the path "spec.ports[0].port"`:              apply.Ignore(service("bad"), "spec.ports[0].port"),
		"metadata.labels cannot be ignored":                      apply.Ignore(deployment("bad"), "metadata.labels"),
	} {
		result, err := o.try(configMap("good"), bad)
		mentions(t, err, want)
		equal(t, want+": terminal, and the condition", []any{terminal(err), result.Condition().Reason}, []any{true, apply.ReasonApplyFailed})
		equal(t, want+": writes", o.Requests(reconciletest.Write), nil)
	}
	for want, owner := range map[string]client.Object{"nil": nil, "read it from the cluster": widget("unsaved")} {
		_, err := o.applier.Apply(t.Context(), owner, configMap("good"))
		mentions(t, err, want)
	}
	for want, options := range map[string]apply.Options{
		"Options.FieldManager": {}, "128": {FieldManager: strings.Repeat("x", 129)}, "Options.Namespaces": {FieldManager: "x", Namespaces: []string{""}},
	} {
		_, err := apply.New(o, options)
		mentions(t, err, want)
	}
}

func TestDesiredObjectsAreNotChanged(t *testing.T) {
	o := start(t)
	set := func() []client.Object {
		plainInt := edited(custom("example.com", "Widget", "w"), func(w *unstructured.Unstructured) { w.Object["spec"] = map[string]any{"size": 1} })
		return append(append(six(), plainInt), decode(t, respelled)...)
	}
	given := set()
	o.apply(given...)
	equal(t, "the objects", given, set())

	given[1].(*corev1.ConfigMap).Data["k"] = "changed in place"
	did(t, o.apply(given...), "Updated ConfigMap web")
}

func TestErrorIsTerminalOnlyIfEveryFailureIs(t *testing.T) {
	o := start(t)
	invalid := func(name string) client.Object { return configMap(name, "not a key", "v") }
	create(o, configMap("taken"))

	_, err := o.try(invalid("a"), invalid("b"))
	equal(t, "two invalid objects are terminal", errors.Is(err, reconcile.TerminalError(nil)), true)
	_, err = o.try(invalid("a"), configMap("taken"))
	equal(t, "with a taken name it is terminal", errors.Is(err, reconcile.TerminalError(nil)), false)
	_, taken := errors.AsType[*apply.TakenError](err)
	first, _ := errors.AsType[*apply.ObjectError](err)
	equal(t, "the chain", []any{taken, first.Object.Name}, []any{true, "a"})
}

func TestHandlersEditsToTheOwnerSurviveTheRecord(t *testing.T) {
	o := start(t)
	passes := o.passes.Load()
	o.handle(func(ctx context.Context, owner *Widget) (apply.Result, error) {
		owner.Status.Note = "set before"
		return o.applier.Apply(ctx, owner, clusterRole(o.namespace))
	})
	equal(t, "status", get(o, o.owner).Status.Note, "set before")
	equal(t, "writes to the owner", o.requests("PATCH"), []string{"widgets/owner", "clusterroles/" + o.namespace, "owner/status"})
	equal(t, "passes", o.passes.Load()-passes, 1)
}

func TestStaleOwnerLosesNobodysFinalizer(t *testing.T) {
	o := start(t)
	o.patch(o.owner, `{"metadata":{"finalizers":["example.com/theirs"]}}`)
	_, err := o.applier.Apply(t.Context(), o.owner, clusterRole(o.namespace))
	must(t, err)
	equal(t, "finalizers", get(o, o.owner).Finalizers, []string{"example.com/theirs", o.applier.FinalizerName()})

	o.ClearRequests()
	_, err = o.applier.Apply(t.Context(), o.owner, clusterRole(o.namespace))
	must(t, err)
	equal(t, "writes with the same stale owner", o.Requests(reconciletest.Write), nil)
}

// A chain is a typed object that can refer to itself.
type chain struct {
	Widget
	Next []*chain `json:"next"`
}

func TestCyclicValueIsAnError(t *testing.T) {
	o := start(t)
	untyped := custom("example.com", "Widget", "loop")
	untyped.Object["left"], untyped.Object["right"] = untyped.Object, untyped.Object
	typed := &chain{Widget: *widget("loop")}
	typed.Next = []*chain{typed, typed}

	scheme := runtime.NewScheme()
	must(t, addWidget(scheme))
	scheme.AddKnownTypeWithName(widgetKind.GroupVersion().WithKind("Chain"), typed)
	c, err := cluster.New(o.cluster.Config, func(options *cluster.Options) { options.Scheme = scheme })
	must(t, err)
	applier, err := apply.New(c, o.options)
	must(t, err)
	for _, obj := range []client.Object{untyped, typed} {
		_, err := applier.Apply(t.Context(), o.owner, obj)
		mentions(t, err, "loop", "1000 levels")
	}
}
