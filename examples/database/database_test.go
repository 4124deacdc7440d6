package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/controller"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var sharedCluster = reconciletest.Shared(reconciletest.Options{
	AddToScheme: []func(*runtime.Scheme) error{dbv1.AddToScheme},
	CRDPaths:    []string{"config/db.example.com_databases.yaml"},
	Controllers: []string{"garbagecollector", "statefulset"},
})

// A fleet is a namespace with copies of the sample, whose pods and volumes are played.
type fleet struct {
	*reconciletest.Cluster
	t         *testing.T
	namespace string
	nodes     *reconciletest.Nodes
	mgr       *reconciletest.Manager
}

// newFleet returns once the named databases are ready.
func newFleet(t *testing.T, names ...string) *fleet {
	t.Parallel()
	f := &fleet{Cluster: sharedCluster(t), t: t}
	f.namespace = f.Namespace(t)
	f.nodes = reconciletest.PlayNodes(t, f.Cluster, f.namespace)
	f.must(f.Client.Create(t.Context(), &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: f.namespace}, Provisioner: "example.com/none", AllowVolumeExpansion: new(true),
	}))
	sample, err := os.ReadFile("sample.yaml")
	f.must(err)
	f.run(image)
	for _, name := range names {
		var db dbv1.Database
		f.must(yaml.UnmarshalStrict(sample, &db))
		db.Namespace, db.Name, db.Spec.StorageClassName = f.namespace, name, &f.namespace
		f.must(f.Client.Create(t.Context(), &db))
		f.await(name, apply.ReasonReady, "")
	}
	return f
}

// run replaces the operator with a build that has the image.
func (f *fleet) run(image string) {
	if f.mgr != nil {
		f.mgr.Stop()
	}
	build := dbv1ctrl.NewDatabaseController(controller.Renderer{Image: image}, operator.Options{
		Apply: apply.Options{Namespaces: []string{f.namespace}, MaxRollouts: 1},
	})
	f.mgr = f.Run(f.t, build.Setup, reconciletest.InNamespaces(f.namespace))
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func get[T client.Object](f *fleet, name string, obj T) T {
	f.t.Helper()
	f.must(f.Client.Get(f.t.Context(), client.ObjectKey{Namespace: f.namespace, Name: name}, obj))
	return obj
}

func (f *fleet) patch(name string, obj client.Object, patch string) {
	f.t.Helper()
	f.must(f.Client.Patch(f.t.Context(), get(f, name, obj), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// edit patches the spec of the Database "db".
func (f *fleet) edit(spec string) {
	f.t.Helper()
	f.patch("db", &dbv1.Database{}, `{"spec": `+spec+`}`)
}

func (f *fleet) says(name, reason, words string) error {
	db := get(f, name, &dbv1.Database{})
	ready := meta.FindStatusCondition(db.Status.Conditions, apply.ConditionReady)
	if ready == nil || ready.ObservedGeneration != db.Generation || ready.Reason != reason || !strings.Contains(ready.Message, words) {
		return fmt.Errorf("generation %d of %s has %+v, want %s and %q", db.Generation, name, ready, reason, words)
	}
	return nil
}

func (f *fleet) await(name, reason, words string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error { return f.says(name, reason, words) })
}

// show returns a column of kubectl get.
func (f *fleet) show(kinds, column string) string {
	return strings.Join(strings.Fields(f.Kubectl(f.t, "get", "-n", f.namespace, kinds, "--no-headers", "-o", "custom-columns=:"+column)), " ")
}

func (f *fleet) pods() string { return f.show("pods", ".metadata.uid") }

func (f *fleet) versions() string {
	return f.show("statefulsets,services,configmaps,secrets,poddisruptionbudgets,persistentvolumeclaims", ".metadata.resourceVersion")
}

func (f *fleet) equal(what, got, want string) {
	f.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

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
	f.edit(`{"storage": "1Gi"}`)
	f.await("db", apply.ReasonApplyFailed, "cannot shrink")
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
	f.Kubectl(t, "rollout", "restart", "-n", f.namespace, "statefulset/db")
	f.Kubectl(t, "rollout", "status", "-n", f.namespace, "statefulset/db", "--timeout=1m")
	before := f.pods()
	for _, spec := range []string{`{"storage": "2Gi"}`, `{"instances": 3}`} {
		f.edit(spec)
		f.await("db", apply.ReasonReady, "")
	}
	if after := f.pods(); !strings.HasPrefix(after, before) {
		t.Errorf("the pods %s became %s", before, after)
	}
}

func TestPasswordLastsUntilItIsChangedOrDeleted(t *testing.T) {
	f := newFleet(t, "db")
	password := func() string { return f.show("secrets", ".data.PASSWORD") }
	restarts := func(change func()) {
		before := f.pods()
		change()
		f.mgr.Converges(t, func() error {
			if f.pods() == before {
				return errors.New("no pod has been replaced")
			}
			return f.says("db", apply.ReasonReady, "")
		})
	}
	restarts(func() { f.patch("db", &corev1.Secret{}, `{"data": {"PASSWORD": "bmV3"}}`) })
	f.equal("the password", password(), "bmV3")
	restarts(func() { f.must(f.Client.Delete(t.Context(), get(f, "db", &corev1.Secret{}))) })
}

// stall has a bad build take the only place, and returns the database that has it and the one that is queued.
func (f *fleet) stall() (rolling, queued string) {
	f.nodes.Hold(func(obj client.Object) bool {
		pod, ok := obj.(*corev1.Pod)
		return ok && pod.Spec.Containers[0].Image == "bad"
	})
	f.run("bad")
	rolling, queued = "a", "b"
	reconciletest.Eventually(f.t, func() error {
		rolling, queued = queued, rolling
		return errors.Join(f.says(rolling, apply.ReasonProgressing, ""), f.says(queued, apply.ReasonRolloutQueued, ""))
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
