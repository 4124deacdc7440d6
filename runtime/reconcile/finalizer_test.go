package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestLifeOfAnObjectTakesOneCallAndOneWritePerStep(t *testing.T) {
	f := parallelFixture(t)
	f.onFinalize = succeed
	f.onReconcile = func(ctx context.Context, w *Widget) error {
		f.expect(differ("stored finalizers", []string{ours}, f.get(w.Name).Finalizers))
		f.expect(differ("kind", "Widget", w.Kind))
		if controller.ReconcileIDFromContext(ctx) == "" {
			t.Error("the context has no reconcile ID")
		}
		w.Status.Note = "seen"
		return nil
	}
	m := f.run()
	f.create("w")
	f.awaitNote("w", "seen")
	f.delete("w")
	f.awaitCalls("reconcile w", "finalize w", "deletion w")

	path := fmt.Sprintf("/apis/example.com/v1/namespaces/%s/widgets/w", f.namespace)
	want := fmt.Sprintf("[PATCH %[1]s PATCH %[1]s/status PATCH %[1]s]", path)
	f.expect(differ("writes", want, fmt.Sprint(m.Requests(reconciletest.Write))))
	f.expect(holds(m.Log(), `"deletionHandler"=true "finalizer"="example.com/ours"`))
	f.wantNoErrorLogged(m)
}

func TestLifeOfAnObjectSurvivesAFailureAtEachWrite(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		f := newFixture(t)
		f.onReconcile, f.onFinalize = setNote("seen"), setNote("finalized")
		f.predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
		f.run(fault)
		f.create("w", theirs)
		f.awaitNote("w", "seen")
		f.awaitFinalizers("w", theirs, ours)
		f.delete("w")
		f.awaitFinalizers("w", theirs)
		f.expect(differ("note", "finalized", f.get("w").Status.Note))
	})
}

func TestAnotherControllersFinalizerIsNeitherLostNorPutBack(t *testing.T) {
	const third = "example.com/third"
	t.Run("added while we add", func(t *testing.T) {
		f := parallelFixture(t)
		f.onFinalize = succeed
		f.create("w")
		m := f.run(beforeWrite(1, func() { f.patch("w", `{"metadata":{"finalizers":["`+theirs+`"]}}`) }))
		f.awaitFinalizers("w", theirs, ours)
		f.wantNoErrorLogged(m)
	})
	t.Run("removed while we add", func(t *testing.T) {
		f := parallelFixture(t)
		f.onFinalize = succeed
		f.create("w", theirs)
		f.run(beforeWrite(1, func() { f.patch("w", `{"metadata":{"finalizers":null}}`) }))
		f.awaitFinalizers("w", ours)
	})
	t.Run("removed while we remove", func(t *testing.T) {
		f := parallelFixture(t)
		f.onFinalize = succeed
		f.create("w", theirs, ours, third)
		f.delete("w")
		m := f.run(beforeWrite(1, func() { f.patch("w", `{"metadata":{"finalizers":["`+ours+`","`+third+`"]}}`) }))
		f.awaitFinalizers("w", third)
		f.wantCalls("w", "finalize")
		f.wantNoErrorLogged(m)
	})
}

func TestFinalizerLeavesSpecGenerationAndOwnershipAlone(t *testing.T) {
	f := parallelFixture(t)
	applied := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": groupVersion.String(), "kind": "Widget",
		"metadata": map[string]any{"namespace": f.namespace, "name": "w"},
		"spec":     map[string]any{"period": "4h", "cpu": "4000m", "unknownToGo": true},
	}}
	f.must(f.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner("user")))
	f.onReconcile, f.onFinalize = setNote("seen"), succeed
	f.run()
	f.awaitNote("w", "seen")

	live := applied.DeepCopy()
	f.must(f.Client.Get(t.Context(), client.ObjectKeyFromObject(live), live))
	f.expect(differ("finalizers", []string{ours}, live.GetFinalizers()))
	f.expect(differ[any]("spec", map[string]any{"period": "4h", "cpu": "4000m", "unknownToGo": true}, live.Object["spec"]))
	f.expect(differ("generation", 1, live.GetGeneration()))
	f.expect(differ("the user's fields", applied.GetManagedFields()[0], live.GetManagedFields()[0]))
}

func TestTerminatingObjectIsNeitherReconciledNorHeldAgain(t *testing.T) {
	f := parallelFixture(t)
	f.onFinalize = succeed
	f.create("never-ours", theirs)
	f.delete("never-ours")
	f.create("was-ours", theirs, ours)
	f.delete("was-ours")
	m := f.run()
	f.awaitFinalizers("was-ours", theirs)
	f.patch("was-ours", `{"metadata":{"labels":{"touched":"yes"}}}`)
	m.Quiet(t)
	f.wantCalls("never-ours")
	f.wantCalls("was-ours", "finalize")
	f.awaitFinalizers("never-ours", theirs)
	f.awaitFinalizers("was-ours", theirs)
}

func TestObjectDeletedWhileWeAddTheFinalizerIsLeftAlone(t *testing.T) {
	f := parallelFixture(t)
	f.onFinalize = succeed
	f.create("w", theirs)
	m := f.run(beforeWrite(1, func() { f.delete("w") }))
	m.Resync(t)
	f.wantCalls("w")
	f.awaitFinalizers("w", theirs)
	f.wantNoErrorLogged(m)
}

func TestFilteredObjectIsStillFinalized(t *testing.T) {
	t.Run("a predicate rejects updates", func(t *testing.T) {
		f := parallelFixture(t)
		f.onFinalize = succeed
		f.predicates = []predicate.Predicate{predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}}
		f.run()
		f.create("w")
		f.awaitCalls("reconcile w")
		f.patch("w", `{"spec":{"period":"1h"}}`)
		f.wantCalls("w", "reconcile")
		f.delete("w")
		f.awaitGone("w")
		f.awaitCall("finalize w")
	})
	t.Run("a predicate rejects everything and the loop was down", func(t *testing.T) {
		f := parallelFixture(t)
		f.onFinalize = succeed
		f.predicates = []predicate.Predicate{predicate.NewPredicateFuncs(func(client.Object) bool { return false })}
		f.create("w", ours)
		f.delete("w")
		m := f.run()
		f.awaitGone("w")
		m.Quiet(t)
		f.awaitCalls("finalize w")
	})
	t.Run("it is no longer managed", func(t *testing.T) {
		f := parallelFixture(t)
		f.onFinalize = succeed
		f.options.Manages = func(obj client.Object) bool { return obj.GetLabels()["shard"] == "a" }
		f.run()
		f.create("w")
		f.awaitCalls("reconcile w")
		f.patch("w", `{"metadata":{"labels":null}}`)
		f.delete("w")
		f.awaitGone("w")
		f.wantCalls("w", "reconcile", "finalize")
	})
}

func TestUnmanagedObjectGetsNothingWhateverWakesIt(t *testing.T) {
	f := parallelFixture(t)
	f.onFinalize = succeed
	f.options.Manages = func(obj client.Object) bool { return obj.GetName() != "w" }
	f.create("w")
	m := f.run()
	m.Resync(t)
	f.awaitFinalizers("w")
	f.delete("w")
	f.wantCalls("w")
}

func TestRetryAfterHoldsTheObjectWithoutAnError(t *testing.T) {
	f := parallelFixture(t)
	f.onFinalize = func(_ context.Context, w *Widget) error {
		if w.Status.Count++; w.Status.Count < 3 {
			return fmt.Errorf("draining: %w", reconcile.RetryAfter(10*time.Millisecond))
		}
		return nil
	}
	f.create("w", ours)
	f.delete("w")
	m := f.run()
	f.awaitCalls("finalize w", "finalize w", "finalize w", "deletion w")
	f.wantNoErrorLogged(m)
}

func TestRetryAfterDoesNotHideAFailureJoinedToIt(t *testing.T) {
	f := parallelFixture(t)
	f.onFinalize = onWidget(first(func() error { return errors.Join(reconcile.RetryAfter(time.Hour), errors.New("disk full")) }))
	f.create("w", ours)
	f.delete("w")
	m := f.run()
	f.awaitGone("w")
	f.awaitLog(m, "disk full")
}

func TestPreviousFinalizersAreHonouredAndRemoved(t *testing.T) {
	const previous, earlier = "example.com/previous", "deletion.finalizers.apps.example.com"
	for name, hasFinalizer := range map[string]bool{"renamed": true, "given up": false} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			f.options.PreviousFinalizers = []string{previous, earlier}
			want, calls := []string{theirs}, []string(nil)
			if hasFinalizer {
				f.onFinalize, want, calls = succeed, []string{theirs, ours}, []string{"finalize"}
			}
			f.create("live", previous, theirs, earlier)
			f.create("doomed", previous, theirs, earlier)
			f.delete("doomed")
			m := f.run()
			f.awaitFinalizers("live", want...)
			f.awaitFinalizers("doomed", theirs)
			f.expect(differ("writes", 2, len(m.Requests(reconciletest.Write))))
			f.wantCalls("doomed", calls...)
		})
	}
}

func TestFinalizerNeedsNoSlash(t *testing.T) {
	const name = "deletion.finalizers.apps.example.com"
	f := parallelFixture(t)
	f.onFinalize = succeed
	handler := f.handler()
	handler.FinalizerName = name
	f.must(reconcile.NewLoop[Widget]("widgets", f.runWith(noLoop), f.options).Run(t.Context(), handler))
	f.create("w")
	f.awaitFinalizers("w", name)
	f.delete("w")
	f.awaitCalls("reconcile w", "finalize w", "deletion w")
}
