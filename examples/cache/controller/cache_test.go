package controller

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cachev1 "github.com/reconcilergen/reconciler-gen/examples/cache/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// This test runs the operator with no rights but its role's, on a real API server. It downloads
// one the first time, unless KUBEBUILDER_ASSETS names a folder with kube-apiserver, etcd and kubectl.
func TestCacheBecomesReadyAndGoesQuiet(t *testing.T) {
	controller := NewCache()
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{controller.AddToScheme},
		CRDPaths:    []string{"../config/cache.example.com_caches.yaml"},
	})
	cluster.Kubectl(t, "apply", "--filename", "../config/role.yaml")
	cluster.Kubectl(t, "create", "clusterrolebinding", "operator", "--clusterrole", "cache-operator", "--user", "operator")
	mgr := cluster.AddUser(t, "operator").Run(t, controller.Setup)
	reconciletest.PlayNodes(t, cluster) // There are no real ones to run the pods.

	key := client.ObjectKey{Namespace: cluster.Namespace(t), Name: "sample"}
	cluster.Kubectl(t, "apply", "--namespace", key.Namespace, "--filename", "../config/sample.yaml")
	mgr.Converges(t, func() error {
		var obj cachev1.Cache
		if err := cluster.Client.Get(t.Context(), key, &obj); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(obj.Status.Conditions, "Ready") {
			return fmt.Errorf("not ready: %v", obj.Status.Conditions)
		}
		return nil
	})
}
