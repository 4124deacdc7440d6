package operator_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestQueuedWorkloadThatIsUnhealthyAtARestartStaysQueued(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b")
	f.deploy(serving("good"))
	f.await(2, apply.ReasonReady)
	f.deploy(serving("bad"))
	holder, queued := f.stalls(1)
	f.stop()
	recovers := f.nodes.Hold(reconciletest.Named(queued[0]))
	f.setStatus(deployment(queued[0], ""), `"readyReplicas": 0, "availableReplicas": 0`)

	f.planOf(serving("bad")).expect(t, 1, "1 owner would be queued")
	f.deploy(serving("bad"))
	f.mgr.Quiet(t)
	f.must(errors.Join(f.running("bad", holder)(), f.says(queued[0], apply.ReasonRolloutQueued, "")()))

	f.deploy(serving("mended"))
	reconciletest.Eventually(t, f.running("mended", "a", "b"))
	recovers()
	f.await(2, apply.ReasonReady)
}

func TestQueuedOwnerThatIsDegradedAtARestartStaysQueued(t *testing.T) {
	withCache := func(image string) build {
		return func(w *widget) []client.Object {
			return []client.Object{deployment(w.Name, image), deployment(w.Name+"-cache", "cache")}
		}
	}
	f := newFleet(newSpace(t), "a", "b")
	f.deploy(withCache("good"))
	f.await(2, apply.ReasonReady)
	f.deploy(withCache("bad"))
	holder, queued := f.stalls(1)
	recovers := f.nodes.Fail(reconciletest.Named(queued[0], queued[0]+"-cache"))
	f.mgr.Converges(t, f.says(queued[0], apply.ReasonDegraded, ""))

	f.deploy(withCache("bad"))
	f.mgr.Quiet(t)
	f.must(f.running("bad", holder)())
	f.planOf(withCache("bad")).expect(t, 1, "1 owner would be queued")

	f.deploy(withCache("mended"))
	reconciletest.Eventually(t, f.running("mended", "a", "b"))
	recovers()
	f.await(2, apply.ReasonReady)
}

func TestWorkloadThatFailsAfterItsOwnerHasLeftTheQueueNeedsNoPlace(t *testing.T) {
	f := newFleet(newSpace(t), "a", "b")
	f.deploy(serving("good"))
	f.await(2, apply.ReasonReady)
	f.deploy(serving("bad"))
	_, queued := f.stalls(1)
	f.deploy(serving("good"))
	f.await(2, apply.ReasonReady)
	f.nodes.Fail(reconciletest.Named(queued[0]))
	f.mgr.Converges(t, f.says(queued[0], apply.ReasonDegraded, ""))

	f.deploy(serving("bad"))
	reconciletest.Eventually(t, f.running("bad", "a", "b"))
}

func TestWorkloadThatWasUnhealthyBeforeHoldsNoPlaceAfterARestart(t *testing.T) {
	withSickOne := func(image string) build {
		return func(w *widget) []client.Object {
			return []client.Object{deployment(w.Name, image), deployment(w.Name+"-sick", image)}
		}
	}
	f := newFleet(newSpace(t), "a", "b", "c")
	f.nodes.Hold(reconciletest.Named("a-sick", "b-sick", "c-sick"))
	f.deploy(withSickOne("good"))
	f.mgr.Converges(t, func() error {
		return errors.Join(f.says("a", apply.ReasonProgressing, "a-sick")(),
			f.says("b", apply.ReasonProgressing, "b-sick")(), f.says("c", apply.ReasonProgressing, "c-sick")())
	})
	f.deploy(withSickOne("bad"))
	f.stalls(2)
	f.deploy(withSickOne("mended"))
	f.mgr.Converges(t, func() error {
		return errors.Join(f.running("mended", "a", "a-sick", "b", "b-sick", "c", "c-sick")(), f.noPlaceIsHeld())
	})
}

// stalledByA returns a fleet in which a has the place for the bad build, and keeps it with no further pass
// because it is paused. b has yet to see that build, and the operator is stopped.
func stalledByA(t *testing.T) *fleet {
	f := newFleet(newSpace(t), "a", "b")
	f.deploy(serving("good"))
	f.await(2, apply.ReasonReady)
	f.deploy(func(w *widget) []client.Object {
		return serving(map[string]string{"a": "bad", "b": "good"}[w.Name])(w)
	})
	f.mgr.Converges(t, f.says("a", apply.ReasonProgressing, ""))
	f.patch(&widget{ObjectMeta: named("a")}, pause)
	f.mgr.Converges(t, f.says("a", apply.ReasonPaused, ""))
	f.stop()
	return f
}

func TestOwnerThatCouldNotAskForAPlaceStaysQueued(t *testing.T) {
	f := stalledByA(t)
	failReadsOfA := func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.Path, "/widgets/a") {
			return reconciletest.ServerError(), nil
		}
		return send()
	}
	f.deploy(serving("bad"), reconciletest.Intercept(failReadsOfA))
	reconciletest.Eventually(t, f.says("b", apply.ReasonApplyFailed, "still exists"))
	f.stop()
	f.nodes.Hold(reconciletest.Named("b"))
	f.setStatus(deployment("b", ""), `"readyReplicas": 0, "availableReplicas": 0`)

	f.deploy(serving("bad"))
	f.mgr.Converges(t, f.says("b", apply.ReasonRolloutQueued, ""))
	f.must(f.running("bad", "a")())
}

func TestOldBuildThatStillRunsLeavesTheRecordOfAQueuedOwner(t *testing.T) {
	f := stalledByA(t)
	old := f.Run(t, f.controller(serving("good")).Setup, reconciletest.InNamespaces(f.namespace))
	old.Quiet(t)
	f.deploy(serving("bad"))
	reconciletest.Eventually(t, func() error {
		if len(patchesOfB(f.mgr)) == 0 {
			return errors.New("the new build has not recorded that b is queued")
		}
		return nil
	})
	for range 3 {
		old.Resync(t)
		f.mgr.Resync(t)
	}
	old.Stop()
	f.mgr.Quiet(t)
	if patches := patchesOfB(old); len(patches) > 0 {
		t.Errorf("the old build changed the record: %v", patches)
	}
	f.must(f.running("bad", "a")())
}

// patchesOfB returns a manager's writes to the Widget b, other than those to its status.
func patchesOfB(mgr *reconciletest.Manager) []reconciletest.Request {
	return slices.DeleteFunc(mgr.Requests(reconciletest.Write), func(r reconciletest.Request) bool {
		return !strings.HasSuffix(r.Path, "/widgets/b")
	})
}
