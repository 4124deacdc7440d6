package reconcile_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const backingOff = "Another writer keeps undoing"

func TestTwoBuildsThatDisagreeOnStatusBackOff(t *testing.T) {
	f := parallelFixture(t)
	f.create("w")
	old, next := f.replica("old").run(), f.replica("next").run()
	reconciletest.Eventually(t, func() error { return holds(old.Log()+next.Log(), backingOff) })
	for range 10 {
		old.Resync(t)
		next.Resync(t)
	}
	// Each build has 4 writes at once and then one after 1, 2, 4 ... seconds, beside those that meet a conflict.
	if writes := len(old.Requests(reconciletest.Write)) + len(next.Requests(reconciletest.Write)); writes > 30 {
		t.Errorf("the two have made %d writes", writes)
	}
	old.Stop()
	f.awaitNote("w", "next")
}

func TestOnlyAnUndoneWriteIsHeldBack(t *testing.T) {
	f := parallelFixture(t)
	f.onReconcile = func(_ context.Context, w *Widget) error {
		w.Status.Note = fmt.Sprint(w.Spec.Secret, w.Status.Count)
		return nil
	}
	f.create("w")
	m := f.run()
	for i := range 10 { // Another writer has a field of its own.
		f.patchStatus(fmt.Sprintf(`{"count":%d}`, i))
		f.awaitNote("w", fmt.Sprint(i))
	}
	for i := range 10 { // It undoes ours, but the spec changes in between.
		f.patchStatus(`{"note":"theirs"}`)
		f.patch("w", fmt.Sprintf(`{"spec":{"secret":"s%d-"}}`, i))
		f.awaitNote("w", fmt.Sprintf("s%d-9", i))
	}
	if holds(m.Log(), backingOff) == nil {
		t.Error("a write was held back")
	}
}

func TestPreviousFinalizerThatAnOlderBuildPutsBackIsRemovedWithBackoff(t *testing.T) {
	const previous = "example.com/previous"
	f := parallelFixture(t)
	f.create("w")
	old := f.runWith(noLoop)
	f.must(reconcile.NewLoop[Widget]("old", old, reconcile.Options{}).
		Run(t.Context(), reconcile.Handler[*Widget]{Reconcile: idle[*Widget], FinalizerName: previous, Finalize: succeed}))
	f.onFinalize, f.options.PreviousFinalizers = succeed, []string{previous}
	f.awaitLog(f.run(), backingOff)
	old.Stop()
	f.awaitFinalizers("w", ours)
}
