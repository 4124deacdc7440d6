package main

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// An installation is a cluster that has been given config/, and runs all but the pods.
type installation struct {
	*reconciletest.Cluster
	// pod is the operator's, as shipped.
	pod corev1.PodSpec
	// account is that pod's ServiceAccount, whose only roles are those of config/.
	account *reconciletest.User
}

func install(t *testing.T) installation {
	t.Helper()
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{webv1.AddToScheme},
		// Installed ahead of the rest, since the garbage collector is slow to notice a new kind.
		CRDPaths:       []string{"config/web.example.com_websites.yaml"},
		Controllers:    []string{"deployment", "replicaset", "job", "serviceaccount", "garbagecollector"},
		APIServerFlags: map[string]string{"enable-admission-plugins": "OwnerReferencesPermissionEnforcement"},
	})
	applied := cluster.Kubectl(t, "apply", "--server-side", "--kustomize=config")
	if !strings.Contains(applied, "websites.web.example.com") {
		t.Fatalf("config/ lacks the CRD:\n%s", applied)
	}

	var deployments appsv1.DeploymentList
	if err := cluster.Client.List(t.Context(), &deployments); err != nil || len(deployments.Items) != 1 {
		t.Fatalf("config/ gave %d Deployments, want one; error: %v", len(deployments.Items), err)
	}
	namespace, pod := deployments.Items[0].Namespace, deployments.Items[0].Spec.Template.Spec
	account := cluster.AddUser(t, "system:serviceaccount:"+namespace+":"+pod.ServiceAccountName)
	reconciletest.Eventually(t, func() error { // The authorizer has a cache.
		return account.Client.List(t.Context(), &webv1.WebsiteList{})
	})
	return installation{Cluster: cluster, pod: pod, account: account}
}
