package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/internal/kubelet"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestIdleDatabaseCostsNoRequestAndARestartNoWrite(t *testing.T) {
	f := newFleet(t, "db")
	f.equal("the overridden limits", f.show("pods", ".spec.containers[0].resources.limits.memory"), "256Mi 256Mi")
	f.mgr.Quiet(t)
	f.run(image)
	f.mgr.Quiet(t)
	if writes := f.mgr.Requests(reconciletest.Write, reconciletest.DryRun); len(writes) > 0 {
		t.Errorf("a restart sent %v", writes)
	}
}

func TestBadOverrideNamesItsPathAndChangesNothing(t *testing.T) {
	f := newFleet(t, "db")
	f.mgr.Quiet(t)
	before := f.versions()
	for path, override := range map[string]string{
		"spec.template.spec.containers[0].imag": `{"spec": {"template": {"spec": {"containers": [{"name": "valkey", "imag": "other"}]}}}}`,
		"metadata.name:":                        `{"metadata": {"name": "other"}}`,
		"metadata.namespace:":                   `{"metadata": {"namespace": "other"}}`,
		"reconciler-gen.dev/disposable":         `{"metadata": {"annotations": {"reconciler-gen.dev/disposable": "true"}}}`,
		"metadata.ownerReferences:":             `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "u"}]}}`,
	} {
		edit := `[{"op": "add", "path": "/spec/config", "value": "save 1 1"}, {"op": "add", "path": "/spec/override", "value": ` + override + `}]`
		f.must(f.Client.Patch(t.Context(), get(f, "db", &dbv1.Database{}), client.RawPatch(types.JSONPatchType, []byte(edit))))
		f.await("db", operator.ReasonRenderFailed, path)
	}
	f.equal("the versions of the set", f.versions(), before)

	f.edit(`{"override": null}`)
	f.await("db", apply.ReasonReady, "")
	f.equal("the limits", f.show("pods", ".spec.containers[0].resources.limits.memory"), "<none> <none>")
}

func TestStorageGrowsAroundRunningPodsAndNeverShrinks(t *testing.T) {
	f := newFleet(t, "db")
	// Pods that have reloaded once have an annotation, which the new StatefulSet must keep.
	first := f.pods()
	f.edit(`{"config": "save 1 1"}`)
	f.await("db", apply.ReasonReady, "")
	reloaded := f.pods()
	if reloaded == first {
		t.Error("new configuration replaced no pod")
	}

	f.edit(`{"storage": "2Gi"}`)
	f.await("db", apply.ReasonReady, "")
	f.equal("capacities", f.show("persistentvolumeclaims", ".status.capacity.storage"), "2Gi 2Gi")
	f.mgr.Quiet(t)
	before := f.versions()
	db := &dbv1.Database{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "db"}}
	err := f.Client.Patch(t.Context(), db, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"storage": "1Gi"}}`)))
	if err == nil || !strings.Contains(err.Error(), "cannot shrink") {
		t.Errorf("a smaller size gives the error %v", err)
	}
	f.equal("the versions of the set", f.versions(), before)
	f.equal("pods", f.pods(), reloaded)
}

func TestResizeAndReloadInOneEditBothHappenAcrossARestart(t *testing.T) {
	f := newFleet(t, "db")
	first := f.pods()
	f.patch("db", &appsv1.StatefulSet{}, `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	f.edit(`{"storage": "2Gi", "config": "save 1 1"}`)
	reconciletest.Eventually(t, func() error {
		if old := get(f, "db", &appsv1.StatefulSet{}); old.DeletionTimestamp == nil || len(old.Finalizers) > 1 {
			return errors.New("the old StatefulSet has not let go of its pods")
		}
		return nil
	})
	f.mgr.Stop()
	f.patch("db", &appsv1.StatefulSet{}, `{"metadata": {"finalizers": null}}`)
	f.run(image)
	f.await("db", apply.ReasonReady, "")
	f.equal("capacities", f.show("persistentvolumeclaims", ".status.capacity.storage"), "2Gi 2Gi")
	if f.pods() == first {
		t.Error("new configuration replaced no pod")
	}
}

func TestResizeRestartsNoPodThatKubectlHasRestarted(t *testing.T) {
	f := newFleet(t, "db")
	f.restarts(func() { f.Kubectl(t, "rollout", "restart", "-n", f.namespace, "statefulset/db") })
	before := f.pods()
	for _, spec := range []string{`{"storage": "2Gi"}`, `{"instances": 3}`} {
		f.edit(spec)
		f.await("db", apply.ReasonReady, "")
	}
	if after := f.pods(); !strings.HasPrefix(after, before) {
		t.Errorf("the pods %s became %s", before, after)
	}
}

// restarts makes a change, and waits until all the pods of "db" are replaced.
func (f *fleet) restarts(change func()) {
	f.t.Helper()
	before := strings.Fields(f.pods())
	change()
	f.mgr.Converges(f.t, func() error {
		now := strings.Fields(f.pods())
		if len(now) != len(before) || slices.ContainsFunc(now, func(uid string) bool { return slices.Contains(before, uid) }) {
			return errors.New("not every pod has been replaced")
		}
		return f.says("db", apply.ReasonReady, "")
	})
}

func TestPasswordLastsUntilItIsChangedOrDeleted(t *testing.T) {
	f := newFleet(t, "db")
	f.must(f.server(f.primary()).Do(t.Context(), "SET", "order", "1").Err())
	f.restarts(func() { f.patch("db", &corev1.Secret{}, `{"data": {"PASSWORD": "bmV3"}}`) })
	f.equal("the password", f.password("db"), "new")
	f.restarts(func() { f.must(f.Client.Delete(t.Context(), get(f, "db", &corev1.Secret{}))) })
	f.must(f.server(f.primary()).Do(t.Context(), "GET", "order").Err())
}

// stall has a bad build take the only place, and returns the database that has it and the one that is queued.
func (f *fleet) stall() (rolling, queued string) {
	f.run(kubelet.MissingImage)
	rolling, queued = "a", "b"
	reconciletest.Eventually(f.t, func() error {
		rolling, queued = queued, rolling
		return errors.Join(f.says(rolling, "Replicating", "has not started"), f.says(queued, apply.ReasonRolloutQueued, ""))
	})
	f.mgr.Quiet(f.t)
	return rolling, queued
}

func (f *fleet) imageOf(name string) string {
	return get(f, name, &appsv1.StatefulSet{}).Spec.Template.Spec.Containers[0].Image
}

func TestGoingBackFromABadBuildRestartsOnlyWhatItReached(t *testing.T) {
	f := newFleet(t, "a", "b")
	rolling, queued := f.stall()
	untouched := get(f, queued+"-0", &corev1.Pod{}).UID
	f.run(image)
	f.await(rolling, apply.ReasonReady, "")
	f.await(queued, apply.ReasonReady, "")
	f.equal("the queued database's pod", string(get(f, queued+"-0", &corev1.Pod{}).UID), string(untouched))
	f.equal("images", f.imageOf("a")+f.imageOf("b"), image+image)
}

func TestOthersEditsDoNotLetABadBuildPastTheQueue(t *testing.T) {
	f := newFleet(t, "a", "b")
	_, queued := f.stall()
	for what, disturb := range map[string]func(){
		"a change of replicas": func() { f.patch(queued, &appsv1.StatefulSet{}, `{"spec": {"replicas": 3}}`) },
		"a lost pod":           func() { f.must(f.Client.Delete(t.Context(), get(f, queued+"-1", &corev1.Pod{}))) },
		"kubectl's restart":    func() { f.Kubectl(t, "rollout", "restart", "-n", f.namespace, "statefulset/"+queued) },
	} {
		disturb()
		f.mgr.Quiet(t)
		f.equal("the image after "+what, f.imageOf(queued), image)
	}
}
