package main

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	crd      = "customresourcedefinition/websites.web.example.com"
	webhooks = "validatingwebhookconfiguration/website-operator"
)

// An installation is a cluster that has been given config/ or the chart, and runs all but the pods.
type installation struct {
	*reconciletest.Cluster
	namespace string
	// pod is the operator's, as shipped.
	pod corev1.PodSpec
	// account is that pod's ServiceAccount, whose only roles are those that were installed.
	account *reconciletest.User
}

// addToScheme registers both versions of Website.
var addToScheme = webv1ctrl.NewWebsiteController(controller.Renderer{}, operator.Options{}).AddToScheme

// install applies config/, and then takes out the webhooks, which nothing would answer.
func install(t *testing.T) installation {
	t.Helper()
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{addToScheme},
		// Installed ahead of the rest, since the garbage collector is slow to notice a new kind.
		CRDPaths:       []string{"config/web.example.com_websites.yaml"},
		Controllers:    []string{"deployment", "replicaset", "job", "serviceaccount", "garbagecollector"},
		APIServerFlags: map[string]string{"enable-admission-plugins": "OwnerReferencesPermissionEnforcement"},
	})
	dropConversion := func() {
		cluster.Kubectl(t, "patch", crd, "--type=merge", `--patch={"spec": {"conversion": {"strategy": "None", "webhook": null}}}`)
	}
	dropConversion() // The cluster serves it at a URL, which cannot be merged with the Service of config/.
	applied := cluster.Kubectl(t, "apply", "--server-side", "--force-conflicts", "--kustomize=config")
	if !strings.Contains(applied, "websites.web.example.com") {
		t.Fatalf("config/ lacks the CRD:\n%s", applied)
	}
	cluster.Kubectl(t, "delete", webhooks)
	dropConversion()
	return installed(t, cluster, "website-system")
}

// installed finds the operator that a namespace has been given.
func installed(t *testing.T, cluster *reconciletest.Cluster, namespace string) installation {
	t.Helper()
	var deployments appsv1.DeploymentList
	err := cluster.Client.List(t.Context(), &deployments, client.InNamespace(namespace))
	if err != nil || len(deployments.Items) != 1 {
		t.Fatalf("%s has %d Deployments, want one; error: %v", namespace, len(deployments.Items), err)
	}
	pod := deployments.Items[0].Spec.Template.Spec
	name := "system:serviceaccount:" + namespace + ":" + pod.ServiceAccountName
	in := installation{Cluster: cluster, namespace: namespace, pod: pod, account: cluster.AddUser(t, name)}
	cluster.Kubectl(t, "wait", crd, "--for=condition=Established")
	// The authorizer has a cache.
	reconciletest.Eventually(t, in.answers(t, true, "yes", "auth", "can-i", "--as="+name, "list", "websites", "--namespace=shop"))
	return in
}
