package apply_test

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// costly are all requests but Events, which the recorder sends on its own time.
var costly = []reconciletest.Class{reconciletest.Read, reconciletest.Write, reconciletest.DryRun, reconciletest.Watch, reconciletest.Discovery}

func untyped(t testing.TB, objects ...client.Object) []client.Object {
	t.Helper()
	for i, obj := range objects {
		kind, err := apiutil.GVKForObject(obj, kinds)
		must(t, err)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		must(t, err)
		objects[i] = &unstructured.Unstructured{Object: content}
		objects[i].GetObjectKind().SetGroupVersionKind(kind)
	}
	return objects
}

// watch has the applier watch the kinds of objects, through another owner.
func (o *operator) watch(objects ...client.Object) {
	o.t.Helper()
	var others []client.Object
	for _, obj := range objects {
		other := obj.DeepCopyObject().(client.Object)
		other.SetName("other-" + obj.GetName())
		other.SetAnnotations(nil)
		others = append(others, other)
	}
	owner := create(o, widget("another"))
	o.eventually("the kinds are watched", func() bool {
		o.ClearRequests()
		_, err := o.applier.Apply(o.t.Context(), owner, others...)
		must(o.t, err)
		return len(o.Requests(costly...)) == 0
	})
	o.Quiet(o.t)
}

func TestRequestCounts(t *testing.T) {
	t.Parallel()
	const edit = `{"data":{"k":"edited"}}`
	for name, test := range map[string]struct {
		set   []client.Object
		drift string // of the second object
	}{
		"typed":               {six(), edit},
		"unstructured":        {untyped(t, six()...), edit},
		"custom":              {[]client.Object{widget("a"), widget("b", "k", "v")}, `{"spec":{"settings":{"k":"edited"}}}`},
		"custom unstructured": {[]client.Object{custom("example.com", "Widget", "a"), custom("example.com", "Widget", "b")}, `{"spec":{"size":2}}`},
		"in waves":            {[]client.Object{apply.Wave(-1, secret("a")), configMap("b", "k", "v"), apply.Wave(1, service("c"))}, edit},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.watch(test.set...)

			o.ClearRequests()
			_, err := o.applier.Apply(t.Context(), o.owner, test.set...)
			must(t, err)
			equal(t, fmt.Sprint("requests of a first apply: ", o.Requests(costly...)), len(o.Requests(costly...)), len(test.set)+1)

			o.rests(test.set...)
			o.ClearRequests()
			o.follow(test.set...)
			equal(t, "requests of an unchanged pass", o.Requests(), nil)

			o.restart()
			o.Quiet(t)
			equal(t, "writes after a restart", o.Requests(reconciletest.Write, reconciletest.DryRun, reconciletest.Event), nil)

			o.ClearRequests()
			must(t, o.other.Patch(t.Context(), o.blank(test.set[1]), client.RawPatch("application/merge-patch+json", []byte(test.drift))))
			o.eventually("the drift is repaired", func() bool { return len(o.Requests(costly...)) > 0 })
			o.Quiet(t)
			equal(t, fmt.Sprint("requests for one drift: ", o.Requests(costly...)), len(o.Requests(costly...)), 1)
		})
	}
}

func TestRequestCountsWithAHook(t *testing.T) {
	o := start(t)
	set := []client.Object{apply.Hook(apply.PreSync, job("migrate", "m:1")), configMap("a", "k", "v"), apply.Wave(1, service("b"))}
	o.watch(set...)

	o.apply(set...)
	equal(t, "requests to start the hook", o.requests(http.MethodPatch), []string{"widgets/owner", "jobs/migrate", "widgets/owner"})
	equal(t, "requests in all", len(o.Requests(costly...)), 3)
	o.complete(set[0])
	o.apply(set...)
	equal(t, "requests once it has run", o.requests(http.MethodPatch), []string{"configmaps/a", "services/b", "widgets/owner"})
	equal(t, "requests in all", len(o.Requests(costly...)), 3)

	o.rests(set...)
	o.restart()
	o.apply(set...)
	equal(t, "writes after a restart", o.Requests(reconciletest.Write), nil)
	o.rests(set...)

	o.patch(set[1], `{"data":{"k":"edited"}}`)
	o.apply(set...)
	equal(t, "requests for one drift", len(o.Requests(costly...)), 1)
}

func TestOwnWritesAndStatusNoiseDoNotWakeTheOwner(t *testing.T) {
	o := start(t)
	o.watch(deployment("web"), widget("part"))
	passes := o.passes.Load()

	o.apply(deployment("web"), widget("part"), configMap("gone"))
	o.apply(deployment("web", image("app:2")), widget("part"))
	o.patch(deployment("web"), `{"metadata":{"labels":{"theirs":"x"}}}`)
	o.setStatus(deployment("web"), `{"status":{"collisionCount":3}}`)
	o.setStatus(widget("part"), `{"status":{"note":"busy"}}`)

	o.Resync(t)
	equal(t, "passes, apart from the resync", o.passes.Load()-passes-1, 0)
}

func (o *operator) setStatus(obj client.Object, patch string) {
	o.t.Helper()
	must(o.t, o.other.Status().Patch(o.t.Context(), o.blank(obj), client.RawPatch("application/merge-patch+json", []byte(patch))))
	o.catchUp(obj)
}

func TestWatchStatusWakesTheOwner(t *testing.T) {
	o := start(t, func(o *operator) { o.options.WatchStatus = append(o.options.WatchStatus, widgetKind.GroupKind()) })
	o.apply(widget("part"))
	o.wakes(func() { o.setStatus(widget("part"), `{"status":{"note":"busy"}}`) })
}

func TestWatchesAskOnlyForOurObjects(t *testing.T) {
	o := start(t, func(o *operator) { o.options.Namespaces = []string{o.namespace} })
	o.follow(secret("ours"))
	o.Quiet(t)
	lists := slices.DeleteFunc(o.Requests(reconciletest.Read, reconciletest.Watch), func(r reconciletest.Request) bool {
		return path.Base(r.Path) != "secrets"
	})
	if len(lists) == 0 {
		t.Fatal("Secrets were neither listed nor watched")
	}
	for _, r := range lists {
		contains(t, r.Query.Get("labelSelector"), "reconciler-gen.dev/manager="+o.namespace)
		contains(t, r.Path, "/namespaces/"+o.namespace+"/")
	}
}

func TestCacheThatLagsOurWrites(t *testing.T) {
	lag := &valve{resource: "configmaps"}
	o := start(t, intercepted(lag.intercept))
	o.watch(configMap("a"))
	open := lag.shut(o)

	did(t, o.apply(configMap("a", "k", "1"), configMap("b")), "Created ConfigMap a", "Created ConfigMap b")
	did(t, o.apply(configMap("a", "k", "2")), "Updated ConfigMap a", "Deleted ConfigMap b")
	did(t, o.apply(configMap("a", "k", "1")), "Updated ConfigMap a")
	did(t, o.apply(configMap("a", "k", "1")))
	equal(t, "requests", o.Requests(costly...), nil)

	open()
	o.rests(configMap("a", "k", "1"))
	equal(t, "a", get(o, configMap("a")).Data["k"], "1")
	equal(t, "b exists", exists(o, configMap("b")), false)
}

func TestCacheThatLagsAnotherWriter(t *testing.T) {
	lag := &valve{resource: "configmaps"}
	o := start(t, intercepted(lag.intercept))
	o.watch(configMap("a"))
	o.apply(configMap("a", "k", "1"), configMap("b", "k", "1"))
	lag.shut(o)
	o.delete(configMap("a"))
	must(t, o.other.Update(t.Context(), edited(get(o, configMap("b")), func(b *corev1.ConfigMap) { b.Data["theirs"] = "x" })))

	result, err := o.unplanned(configMap("a", "k", "2"), configMap("b", "k", "2"))
	must(t, err)
	did(t, result, "Created ConfigMap a", "Updated ConfigMap b")
	equal(t, "b", get(o, configMap("b")).Data, map[string]string{"k": "2", "theirs": "x"})
}

func TestApplyOutsideAnyControllerReadsLive(t *testing.T) {
	o := start(t)
	applier, err := apply.New(o, apply.Options{FieldManager: "A Tool/v1"})
	must(t, err)
	_, err = applier.Apply(t.Context(), o.owner, configMap("a", "k", "v"), configMap("b"))
	must(t, err)
	o.patch(configMap("a"), `{"data":{"k":"edited"}}`)

	o.ClearRequests()
	result, err := applier.Apply(t.Context(), o.owner, configMap("a", "k", "v"))
	must(t, err)
	did(t, result, "Updated ConfigMap a", "Deleted ConfigMap b")
	equal(t, "watches", o.Requests(reconciletest.Watch), nil)
}

func TestGetConfirmsAMissLive(t *testing.T) {
	o := start(t)
	o.apply(secret("ours", "k", "v"))
	o.rests(secret("ours", "k", "v"))
	create(o, secret("theirs", "k", "w"))

	o.ClearRequests()
	got := secret("stale", "stale", "x")
	must(t, o.applier.Get(t.Context(), o.key(secret("ours")), got))
	equal(t, "ours", fmt.Sprintf("%s %v", got.Data, got.StringData), "map[k:v] map[]")
	must(t, o.applier.Get(t.Context(), o.key(secret("theirs")), got))
	equal(t, "theirs", string(got.Data["k"]), "w")
	equal(t, "a miss is NotFound", apierrors.IsNotFound(o.applier.Get(t.Context(), o.key(secret("none")), got)), true)
	equal(t, "reads", o.requests(http.MethodGet), []string{"secrets/theirs", "secrets/none"})
}

func TestRestartListsEachKindOnceForAllOwners(t *testing.T) {
	o := start(t)
	var owners []*Widget
	for i := range 10 {
		owners = append(owners, create(o, widget(fmt.Sprint("owner-", i))))
	}
	passes := func() {
		var all errgroup.Group
		for _, owner := range owners {
			all.Go(func() error {
				_, err := o.applier.Apply(t.Context(), owner, configMap(owner.Name, "k", "v"))
				return err
			})
		}
		must(t, all.Wait())
	}
	passes()
	o.restart()
	o.ClearRequests()
	passes()
	equal(t, "writes", o.Requests(reconciletest.Write), nil)
	if lists := o.requests(http.MethodGet); len(lists) > 2 {
		t.Errorf("want a list for the first owner, and at most one for the watch; got %q", lists)
	}
	o.follow(configMap("c"))
	o.delete(configMap("c"))
	o.eventually("the watch reports a deletion", func() bool { return exists(o, configMap("c")) })
}
