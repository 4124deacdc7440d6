package apply_test

import (
	"net/http"
	"path"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// deleteOwnerOrphaning first lets the garbage collector catch up: it orphans only the dependents that
// it has seen, and deletes any other once the owner has gone.
func (o *operator) deleteOwnerOrphaning() {
	o.t.Helper()
	needsControllers(o.t)
	o.awaitCollector()
	o.delete(o.owner, client.PropagationPolicy(metav1.DeletePropagationOrphan))
}

func distant(o *operator) []client.Object {
	return []client.Object{in(o.cluster.Namespace(o.t), configMap("far", "k", "v")), clusterRole(o.namespace)}
}

func TestPlainSetIsLeftToTheGarbageCollector(t *testing.T) {
	o := start(t)
	o.apply(six()...)
	equal(t, "finalizers", get(o, o.owner).Finalizers, nil)
	o.Stop()
	o.delete(o.owner)
	o.awaitGone(six()...)
}

func TestDistantChildrenWakeTheOwnerAndGoWithIt(t *testing.T) {
	o := start(t)
	set := distant(o)
	o.follow(set...)
	for _, obj := range set {
		equal(t, "owners", get(o, obj).GetOwnerReferences(), nil)
		o.delete(obj)
		o.eventually("it is created again", func() bool { return exists(o, obj) })
	}
	o.Quiet(t)
	o.delete(o.owner)
	o.awaitGone(o.owner)
	equal(t, "children left", []bool{exists(o, set[0]), exists(o, set[1])}, []bool{false, false})
}

func stripManagedFields(o *operator) {
	o.tuning = append(o.tuning, func(_ *rest.Config, options *manager.Options) {
		options.Cache.DefaultTransform = cache.TransformStripManagedFields()
	})
}

func TestOrphaningLeavesEveryChild(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		near, down bool
		configure  []func(*operator)
	}{
		"while the operator runs":                {near: true},
		"while it is down":                       {near: true, down: true},
		"while it is down, with no near child":   {down: true},
		"with a cache that strips managedFields": {down: true, configure: []func(*operator){stripManagedFields}},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t, test.configure...)
			set := distant(o)
			if test.near {
				set = append(set, configMap("near"))
			}
			must(t, o.follow(set...).Err)
			o.Quiet(t)
			update(o, o.owner, func(owner *Widget) { owner.Spec.Size++ })

			if test.down {
				o.Stop()
			}
			o.deleteOwnerOrphaning()
			if test.down {
				o.eventually("the collector has taken its finalizer off", func() bool { return len(get(o, o.owner).Finalizers) == 1 })
				o.run()
			}
			o.awaitGone(o.owner)
			o.released(set...)
		})
	}
}

func TestStaleOwnerDoesNotRestoreAStrippedReference(t *testing.T) {
	o := start(t)
	o.apply(configMap("a"))
	o.deleteOwnerOrphaning()
	o.awaitGone(o.owner)
	o.catchUp(configMap("a"))

	_, err := o.applier.Apply(t.Context(), o.owner, configMap("a"))
	mentions(t, err, "owner is being deleted")
	o.survive(configMap("a"))
}

func TestCollectedDependentIsNotCreatedAgainWhileTheWatchOfOwnersLags(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		dependent   client.Object
		propagation metav1.DeletionPropagation
	}{
		"a ConfigMap, in the background": {configMap("a"), metav1.DeletePropagationBackground},
		"a ConfigMap, in the foreground": {configMap("a"), metav1.DeletePropagationForeground},
		"a Job, which would run again":   {job("a", "m:1"), metav1.DeletePropagationBackground},
	} {
		t.Run(name, func(t *testing.T) {
			lag := &valve{resource: "widgets"}
			o := start(t, intercepted(lag.intercept))
			o.follow(test.dependent)
			o.Quiet(t)
			lag.shut(o)
			o.ClearRequests()

			o.wakes(func() { o.delete(o.owner, client.PropagationPolicy(test.propagation)) })
			o.awaitGone(o.owner, test.dependent)
			o.catchUp(test.dependent)
			o.Resync(t)

			isOfOwner := func(path string) bool { return path == "owner/status" }
			equal(t, "writes of the dependent", slices.DeleteFunc(o.requests(http.MethodPatch), isOfOwner), nil)
			mentions(t, o.latest().Err, "owner is being deleted")
		})
	}
}

func TestDependentThatWasCollectedUnseenIsNotCreatedAgain(t *testing.T) {
	lag := &valve{resource: "widgets"}
	o := start(t, intercepted(lag.intercept))
	set := []client.Object{job("collected", "m:1"), configMap("held")}
	o.apply(set...)
	o.patch(set[1], `{"metadata":{"finalizers":["example.com/hold"]}}`)
	o.restart()
	lag.shut(o)
	o.delete(o.owner)
	o.awaitGone(o.owner, set[0])
	o.ClearRequests()

	for range 2 { // The second pass remembers the ConfigMap, and still knows nothing of the Job.
		mentions(t, o.follow(set...).Err, "owner is being deleted")
	}
	equal(t, "the Job was written", slices.Contains(o.requests(http.MethodPatch), "jobs/collected"), false)
}

func TestTeardownGoesInReverse(t *testing.T) {
	o := start(t)
	first, second, third := apply.Wave(-1, configMap("first")), configMap("second"), apply.Wave(1, configMap("third"))
	o.apply(first, second, third)
	o.patch(third, `{"metadata":{"finalizers":["example.com/hold"]}}`)

	o.delete(o.owner)
	o.eventually("the last wave is deleted", func() bool { return get(o, third).DeletionTimestamp != nil })
	o.survive(first, second)

	o.ClearRequests()
	o.patch(third, `{"metadata":{"finalizers":null}}`)
	o.awaitGone(o.owner)
	equal(t, "deletes", o.requests("DELETE"), []string{"configmaps/second", "configmaps/first"})
}

func TestTeardownListsEachKindOnceForAllItsPasses(t *testing.T) {
	o := start(t)
	held := []client.Object{apply.Wave(2, configMap("last")), apply.Wave(1, secret("second"))}
	o.follow(append(held, configMap("first"))...)
	for _, obj := range held {
		o.patch(obj, `{"metadata":{"finalizers":["example.com/hold"]}}`)
	}
	o.Quiet(t)

	o.ClearRequests()
	o.delete(o.owner)
	for _, obj := range held {
		o.eventually("its wave is deleted", func() bool { return get(o, obj).GetDeletionTimestamp() != nil })
		o.patch(obj, `{"metadata":{"finalizers":null}}`)
	}
	o.awaitGone(o.owner)
	lists := map[string]int{}
	for _, r := range o.Requests(reconciletest.Read) {
		if r.Query.Has("labelSelector") {
			lists[path.Base(r.Path)]++
		}
	}
	equal(t, "lists", lists, map[string]int{"configmaps": 1, "secrets": 1})
}

func TestPruningGoesInReverse(t *testing.T) {
	o := start(t)
	late := apply.Wave(1, configMap("late"))
	o.apply(secret("stays"), configMap("early"), widget("workload"), late)
	o.patch(late, `{"metadata":{"finalizers":["example.com/hold"]}}`)

	result := o.apply(secret("stays"))
	did(t, result, "Deleted ConfigMap late", "Waiting Widget workload", "Waiting ConfigMap early")
	equal(t, "message", result.Condition().Message, "waiting for ConfigMap "+o.namespace+"/late to be deleted")
	o.wakes(func() { o.patch(late, `{"metadata":{"finalizers":null}}`) })
	o.apply(secret("stays"))
	equal(t, "deletes", o.requests("DELETE"), []string{"widgets/workload", "configmaps/early"})
}

func TestEveryWriteMayFail(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		o := launch(t, func(o *operator) { o.tuning = append(o.tuning, fault) })
		converge := func(set ...client.Object) {
			o.follow(set...)
			o.awaitReady()
		}
		kept, role := apply.Keep(configMap("kept")), clusterRole(o.namespace)
		converge(kept, role, frozen(secret("s", "k", "1")))
		converge(role, frozen(secret("s", "k", "2")))
		equal(t, "the value", string(get(o, secret("s")).Data["k"]), "2")
		o.delete(o.owner)
		o.awaitGone(o.owner, role, secret("s"))
		o.released(kept)
	})
}
