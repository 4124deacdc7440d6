package reconcile_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A metav1.Duration has no unit for days, and the schema takes any string.
const badPeriod = `{"spec":{"period":"1d"}}`

func (f *fixture) untyped(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": groupVersion.String(), "kind": "Widget", "metadata": map[string]any{"namespace": f.namespace, "name": name},
	}}
}

// patchBad patches the Widget "bad", whose answer may not fit the Go type.
func (f *fixture) patchBad(body string) {
	f.t.Helper()
	f.must(f.Client.Patch(f.t.Context(), f.untyped("bad"), mergePatch(body)))
}

func (f *fixture) awaitWarning(name string, parts ...string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error {
		var events eventsv1.EventList
		f.must(f.Client.List(f.t.Context(), &events, client.InNamespace(f.namespace), client.MatchingFields{"regarding.name": name, "type": "Warning"}))
		return holds(fmt.Sprint(events.Items), parts...)
	})
}

func notePeriod(_ context.Context, w *Widget) error {
	w.Status.Note = w.Spec.Period.Duration.String()
	return nil
}

func TestObjectThatDoesNotFitItsGoTypeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"at the start", "later", "later, with an optional kind"} {
		t.Run(when, func(t *testing.T) {
			f := parallelFixture(t)
			f.onReconcile, f.onFinalize, f.options.Optional = notePeriod, succeed, strings.Contains(when, "optional")
			f.predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
			f.create("bad")
			f.create("good")
			if when == "at the start" {
				f.patchBad(badPeriod)
			}
			m := f.run()
			f.awaitNote("good", "0s")
			f.patchBad(badPeriod)
			f.patch("good", `{"spec":{"period":"1h"}}`)
			f.awaitNote("good", "1h0m0s")
			f.awaitWarning("bad", `spec.period: time: unknown unit "d" in duration "1d"`)
			if !m.GetCache().WaitForCacheSync(t.Context()) {
				t.Error("the manager's cache does not sync")
			}

			f.patchBad(`{"spec":{"period":"24h"}}`)
			f.awaitNote("bad", "24h0m0s")
			m.Quiet(t)
			f.delete("bad")
			f.awaitCall("finalize bad")
			f.awaitCall("deletion bad")
		})
	}
}

func TestObjectThatDoesNotFitCostsAnotherLoopNoRequest(t *testing.T) {
	f, other := parallelFixture(t), newFixture(t)
	other.create("w")
	bystander := other.run()
	bystander.Resync(t)
	bystander.ClearRequests()

	f.create("bad")
	f.patchBad(badPeriod)
	f.run()
	f.awaitWarning("bad", "spec.period")
	bystander.Resync(t)
	f.expect(differ("reads of the other loop", nil, bystander.Requests(reconciletest.Read)))
}

func TestObjectsThatGoBesideOrWithABadValueAreReported(t *testing.T) {
	f := parallelFixture(t)
	for _, name := range []string{"bad", "held", "unseen"} {
		f.create(name)
	}
	f.patch("held", `{"metadata":{"finalizers":["`+dependentsFinalizer+`"]}}`)
	f.withDependents(func() (bool, error) { return true, nil })
	m := f.run()
	m.Resync(t)
	f.patchBad(badPeriod)
	f.must(f.Client.Status().Patch(t.Context(), f.untyped("held"), mergePatch(`{"status":{"count":0,"conditions":[{"type":"A"},{"type":7}]}}`)))
	f.delete("unseen")
	f.awaitCall("deletion unseen")
	f.awaitWarning("held", "status.conditions[1].type: ")

	f.must(f.Client.Delete(t.Context(), f.untyped("held")))
	f.must(f.Client.Delete(t.Context(), f.untyped("bad")))
	f.awaitCall("deletion bad")
	if calls := f.callsOf("w"); len(calls) > 0 {
		t.Errorf("an object that cannot be decoded was torn down: %q", calls)
	}
	f.must(f.Client.Status().Patch(t.Context(), f.untyped("held"), mergePatch(`{"status":{"conditions":null}}`)))
	f.awaitGone("held")
}

func TestManagerWithADryRunClientMakesDryRunsOnly(t *testing.T) {
	f := parallelFixture(t)
	f.onReconcile, f.onFinalize = setNote("seen"), setNote("finalized")
	f.create("w")
	f.create("doomed", ours)
	f.delete("doomed")
	f.create("bad")
	f.patchBad(badPeriod)
	m := f.run(func(_ *rest.Config, o *manager.Options) { o.Client.DryRun, o.Client.FieldOwner = new(true), "wrapped" })
	f.awaitLog(m, "does not fit its Go type, and is passed over")
	f.awaitCall("reconcile w")
	f.awaitCall("finalize doomed")
	m.Resync(t)
	f.expect(differ("writes", nil, m.Requests(reconciletest.Write, reconciletest.Event)))

	// No pass waits for the watch to show a dry run, and then asks the server.
	m.ClearRequests()
	m.Resync(t)
	f.expect(differ("other requests", nil, m.Requests(reconciletest.Read, reconciletest.Write, reconciletest.Event)))
	f.expect(differ("dry runs", 4, len(m.Requests(reconciletest.DryRun))))
}
