package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/controller"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/examples/database/internal/kubelet"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var sharedCluster = reconciletest.Shared(reconciletest.Options{
	AddToScheme: []func(*runtime.Scheme) error{dbv1.AddToScheme},
	CRDPaths:    []string{"config"},
	Controllers: []string{"garbagecollector", "statefulset"},
})

// A fleet is a namespace with copies of the sample. Its volumes are played, and its pods are real servers.
type fleet struct {
	*reconciletest.Cluster
	t         *testing.T
	namespace string
	kubelet   *kubelet.Kubelet
	// account has the generated role, and no other right.
	account *reconciletest.User
	mgr     *reconciletest.Manager
}

// newFleet returns once the named databases are ready.
func newFleet(t *testing.T, names ...string) *fleet {
	t.Parallel()
	f := &fleet{Cluster: sharedCluster(t), t: t}
	f.namespace = f.Namespace(t)
	f.runPods()
	f.grantRole()
	f.must(f.Client.Create(t.Context(), &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: f.namespace}, Provisioner: "example.com/none", AllowVolumeExpansion: new(true),
	}))
	f.run(image)
	for _, name := range names {
		var db dbv1.Database
		f.readFirst("sample.yaml", &db)
		db.Namespace, db.Name, db.Spec.StorageClassName = f.namespace, name, &f.namespace
		f.must(f.Client.Create(t.Context(), &db))
		f.await(name, apply.ReasonReady, "")
	}
	return f
}

func (f *fleet) runPods() {
	var err error
	f.kubelet, err = kubelet.New(f.Cluster, reconciletest.PlayNodes(f.t, f.Cluster, f.namespace), f.namespace)
	f.must(err)
	var running sync.WaitGroup
	running.Go(func() { err = f.kubelet.Run(f.t.Context()) })
	f.t.Cleanup(func() {
		running.Wait()
		f.must(err)
	})
}

func (f *fleet) grantRole() {
	var role rbacv1.ClusterRole
	f.readFirst("config/role.yaml", &role)
	role.Name = f.namespace
	f.must(f.Client.Create(f.t.Context(), &role))
	f.must(f.Client.Create(f.t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
	}))
	f.account = f.AddUser(f.t, role.Name)
}

// readFirst decodes the first object in a file.
func (f *fleet) readFirst(file string, obj client.Object) {
	text, err := os.ReadFile(file)
	f.must(err)
	f.must(yaml.UnmarshalStrict(text, obj))
}

// run replaces the operator with a build that has the image.
func (f *fleet) run(image string, options ...reconciletest.Option) {
	if f.mgr != nil {
		f.mgr.Stop()
	}
	renderer := controller.Renderer{Image: image}
	paced := operator.Options{Apply: apply.Options{Namespaces: []string{f.namespace}, MaxRollouts: 1}}
	setup := func(ctx context.Context, mgr manager.Manager) error {
		return errors.Join(
			dbv1ctrl.NewDatabaseController(renderer, paced).Setup(ctx, mgr),
			dbv1ctrl.NewDatabaseUserController(renderer, paced).Setup(ctx, mgr),
		)
	}
	f.mgr = f.account.Run(f.t, setup, append(options, reconciletest.InNamespaces(f.namespace))...)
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
	return hasReason(db, db.Status.Conditions, reason, words)
}

func hasReason(owner client.Object, conditions []metav1.Condition, reason, words string) error {
	ready, generation := meta.FindStatusCondition(conditions, apply.ConditionReady), owner.GetGeneration()
	if ready == nil || ready.ObservedGeneration != generation || ready.Reason != reason || !strings.Contains(ready.Message, words) {
		return fmt.Errorf("generation %d of %s has %+v, want %s and %q", generation, owner.GetName(), ready, reason, words)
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
