package operator_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A tenancy is an operator that works in two namespaces, with a user who has rights only where they are granted.
type tenancy struct {
	served, other space
	user          *reconciletest.User
	nodes         *reconciletest.Nodes
}

func newTenancy(t *testing.T, cluster *reconciletest.Cluster) tenancy {
	y := tenancy{served: space{cluster, t, cluster.Namespace(t)}, other: space{cluster, t, cluster.Namespace(t)}}
	y.user = cluster.AddUser(t, y.served.namespace)
	y.nodes = reconciletest.PlayNodes(t, cluster, y.served.namespace, y.other.namespace)
	y.served.populate()
	y.grant(y.served)
	return y
}

func (s space) populate() {
	s.create(secret("input", "a"))
	for _, name := range []string{"w", "x"} {
		s.create(&widget{ObjectMeta: named(name), Spec: testv1.WidgetSpec{Secret: "input"}})
	}
}

func (y tenancy) grant(s space) {
	s.create(&rbacv1.RoleBinding{
		ObjectMeta: named("operator"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: y.served.namespace}},
	})
	reconciletest.Eventually(s.t, func() error { // The authorizer has a cache.
		return y.user.Client.List(s.t.Context(), &testv1.WidgetList{}, client.InNamespace(s.namespace))
	})
}

// tenant renders a copy of the owner's input, and a Deployment with the image.
func tenant(image string) render {
	return func(ctx context.Context, w *widget, read reader) (objects, error) {
		all, err := copies(ctx, w, read)
		all.Deployments = []*appsv1.Deployment{deployment(w.Name, image)}
		return all, err
	}
}

// run rolls out one owner at a time.
func (y tenancy) run(image string) *reconciletest.Manager {
	namespaces := []string{y.served.namespace, y.other.namespace}
	options := operator.Options{Apply: apply.Options{Namespaces: namespaces, MaxRollouts: 1}}
	controller := testv1ctrl.NewWidgetController(tenant(image), options)
	return y.user.Run(y.served.t, controller.Setup, reconciletest.InNamespaces(namespaces...))
}

// isServed asserts that the namespace's owners become ready, and follow their input.
func (s space) isServed(password string) {
	s.t.Helper()
	s.patch(secret("input", ""), `{"stringData": {"password": "`+password+`"}}`)
	reconciletest.Eventually(s.t, func() error {
		var copied corev1.Secret
		if err := s.get("w-copy", &copied); err != nil || string(copied.Data["password"]) != password {
			return errors.Join(err, errors.New("the copy does not follow the input"))
		}
		return errors.Join(s.says("w", apply.ReasonReady, "")(), s.says("x", apply.ReasonReady, "")())
	})
}

func TestForbiddenNamespaceHoldsUpNoOtherAndIsServedOnceItCanBe(t *testing.T) {
	t.Parallel()
	y := newTenancy(t, sharedCluster(t))
	y.other.populate()
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	y.served.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		defer logFile.Close()
		args := []string{"--kubeconfig", y.user.Kubeconfig, "--namespace", y.served.namespace + "," + y.other.namespace,
			"--lease-namespace", y.served.namespace, "--probe-address=0"}
		operator.Execute(t.Context(), args, nil, io.Discard, logFile, controllerOf(tenant("app:1")))
	})
	t.Cleanup(running.Wait)

	y.served.isServed("b")
	log, err := os.ReadFile(logFile.Name())
	y.served.must(err)
	expectWords(t, string(log), "The namespace is not served", `"namespace":"`+y.other.namespace, "is forbidden")

	y.grant(y.other)
	y.other.isServed("c")
}

func TestReferenceWakesItsOwnerBesideAForbiddenNamespace(t *testing.T) {
	t.Parallel()
	y := newTenancy(t, sharedCluster(t))
	namespaces := []string{y.served.namespace, y.other.namespace}
	options := operator.Options{Apply: apply.Options{Namespaces: namespaces}}
	options.Loop.References = []reconcile.Reference{reconcile.RefersTo(&corev1.Secret{}, func(*widget) []client.ObjectKey {
		return []client.ObjectKey{{Name: "input"}}
	})}
	var r render = func(ctx context.Context, w *widget, _ reader) (objects, error) {
		var input corev1.Secret
		err := y.served.Client.Get(ctx, y.served.key("input"), &input) // Only the reference follows this read.
		return objects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, string(input.Data["password"]))}}, err
	}
	mgr := y.user.Run(t, testv1ctrl.NewWidgetController(r, options).Setup, reconciletest.InNamespaces(namespaces...))
	reconciletest.Eventually(t, y.served.says("w", apply.ReasonReady, ""))
	mgr.Resync(t)
	y.served.patch(secret("input", ""), `{"stringData": {"password": "b"}}`)
	reconciletest.Eventually(t, y.served.holds("w", "b"))
}

func TestRolloutsArePacedBesideAForbiddenNamespace(t *testing.T) {
	t.Parallel()
	y := newTenancy(t, sharedCluster(t))
	mgr := y.run("app:1")
	y.served.isServed("b")
	mgr.Stop()

	y.nodes.Hold(reconciletest.Named("w", "x"))
	mgr = y.run("app:2")
	var names []string
	paced := func() error {
		return errors.Join(
			y.served.count(1, apply.ReasonProgressing, &names)(), y.served.count(1, apply.ReasonRolloutQueued, &names)())
	}
	reconciletest.Eventually(t, paced)
	mgr.Restart(t).Resync(t)
	y.served.must(paced())
}

func TestDeletedNamespaceHoldsUpNoOtherAndIsServedWhenItIsBack(t *testing.T) {
	t.Parallel()
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{controllerOf(copies).AddToScheme},
		CRDPaths:    []string{"internal/fixture/config/test.example.com_widgets.yaml"},
		Controllers: []string{"namespace"},
	})
	y := newTenancy(t, cluster)
	y.other.populate()
	y.grant(y.other)
	y.run("app:1")
	y.other.isServed("b")

	namespace := &corev1.Namespace{ObjectMeta: named(y.other.namespace)}
	y.other.must(cluster.Client.Delete(t.Context(), namespace))
	reconciletest.Eventually(t, func() error { return reconciletest.Gone(t.Context(), cluster.Client, namespace) })
	cluster.RestartAPIServer(t) // A watch keeps the rights with which it began.
	y.served.isServed("b")

	y.other.must(y.other.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: named(y.other.namespace)}))
	y.other.populate()
	y.grant(y.other)
	y.other.isServed("c")
}
