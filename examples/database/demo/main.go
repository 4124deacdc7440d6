// Command demo shows the database operator at work. Run it with hack/demo.sh database.
package main

import (
	"context"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/controller"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/examples/internal/demo"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	oldImage, badImage, newImage = "valkey/valkey:8.0", "valkey/valkey:misspelt", "valkey/valkey:8.1"

	ofOrders  = " -l app.kubernetes.io/instance=orders -o custom-columns=NAME:.metadata.name,"
	getPods   = "get pods" + ofOrders + "UID:.metadata.uid,REVISION:.metadata.labels.controller-revision-hash"
	getClaims = "get pvc" + ofOrders + "CAPACITY:.status.capacity.storage"
	getConfig = `get configmap orders -o jsonpath={.data.valkey\.conf}`
	getOrders = "get database orders -o wide"
	getAll    = "get databases"

	edit     = "patch database orders --type merge -p "
	upToDate = "wait database/orders --for condition=Ready --timeout 2m"
)

var script = demo.Script{
	Cluster: reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{dbv1.AddToScheme},
		CRDPaths:    []string{"examples/database/config/db.example.com_databases.yaml"},
		Controllers: []string{"garbagecollector"},
	},
	Setup:     build(oldImage).Setup,
	PlayNodes: true,
	Acts: []demo.Act{
		demo.Say("Create. This cluster has no nodes: the test kit plays the pods and volumes, and Valkey never runs."),
		demo.Kubectl("apply -f examples/database/demo/cluster.yaml -f examples/database/sample.yaml"),
		demo.Show(getAll, `(?s)(True.*){3}`),
		demo.Kubectl(getPods),

		demo.Say("Resize. The claims grow, and the StatefulSet is recreated around the same pods."),
		demo.Kubectl(edit + `{"spec":{"storage":"2Gi"}}`),
		demo.Show(getOrders, `True .* 2Gi`),
		demo.Kubectl(getClaims),
		demo.Kubectl(getPods),

		demo.Say("Reload. New configuration replaces the pods."),
		demo.Kubectl(edit + `{"spec":{"config":"maxmemory\t100mb"}}`),
		demo.Kubectl(upToDate),
		demo.Kubectl(getPods),

		demo.Say("Pause. An edit by hand stays for as long as the annotation does."),
		demo.Kubectl("annotate database orders " + apply.PausedAnnotation + "=true"),
		demo.Show(getOrders, "Paused"),
		demo.Kubectl(`patch configmap orders -p {"data":{"valkey.conf":"loglevel\tdebug"}}`),
		demo.Show(getConfig, "debug"),
		demo.Kubectl("annotate database orders " + apply.PausedAnnotation + "-"),
		demo.Show(getConfig, "maxmemory"),
		demo.Kubectl(upToDate),

		demo.Say("Upgrade, one database at a time. The next build has a misspelt image, which no plan can see."),
		demo.Plan("database-operator"),

		demo.Say("Its pods never get ready, so the rollout stops by itself at the first database."),
		holdBadPods,
		demo.Upgrade(build(badImage).Setup),
		demo.Show(getAll, `(?s)Progressing(.*RolloutQueued){2}|RolloutQueued.*Progressing.*RolloutQueued|(RolloutQueued.*){2}Progressing`),

		demo.Say("A fixed build mends that database, and the others follow in turn."),
		demo.Upgrade(build(newImage).Setup),
		demo.Show(getAll, `(?s)(True[^\n]*:8\.1.*){3}`),
	},
}

// With arguments, the demo is the operator's next build.
func main() {
	if len(os.Args) > 1 {
		operator.Main(build(badImage))
	}
	script.Main()
}

func build(image string) operator.Controller {
	return dbv1ctrl.NewDatabaseController(controller.Renderer{Image: image}, operator.Options{Apply: apply.Options{MaxRollouts: 1}})
}

func holdBadPods(_ context.Context, stage demo.Stage) error {
	stage.Nodes.Hold(func(obj client.Object) bool {
		pod, ok := obj.(*corev1.Pod)
		return ok && pod.Spec.Containers[0].Image == badImage
	})
	return nil
}
