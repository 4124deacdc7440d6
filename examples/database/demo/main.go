// Command demo shows the database operator at work. Run it with hack/demo.sh database.
package main

import (
	"context"
	"errors"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/controller"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/examples/database/internal/kubelet"
	"github.com/reconcilergen/reconciler-gen/examples/internal/demo"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	oldImage, newImage = "valkey/valkey:9.0", "valkey/valkey:9.1"

	ofOrders  = " -l app.kubernetes.io/instance=orders -o custom-columns=NAME:.metadata.name,"
	getPods   = "get pods" + ofOrders + "UID:.metadata.uid,REVISION:.metadata.labels.controller-revision-hash"
	getClaims = "get pvc" + ofOrders + "CAPACITY:.status.capacity.storage"
	getConfig = `get configmap orders -o jsonpath={.data.valkey\.conf}`
	getOrders = "get database orders -o wide"
	getSteps  = "get events --field-selector reason=Acted,involvedObject.name=orders -o custom-columns=STEP:.message"
	getAll    = "get databases"

	edit     = "patch database orders --type merge -p "
	upToDate = "wait database/orders --for condition=Ready --timeout 2m"
)

var pods servers

var script = demo.Script{
	Cluster: reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{dbv1.AddToScheme},
		CRDPaths:    []string{"config"},
		Controllers: []string{"garbagecollector"},
	},
	Setup:     setup(oldImage),
	PlayNodes: true,
	Acts: []demo.Act{
		pods.start,
		demo.Say("Create. This cluster has no nodes: each pod is a valkey-server on a loopback address."),
		demo.Kubectl("apply -f demo/cluster.yaml -f sample.yaml"),
		demo.Show(getAll, `(?s)(True.*){3}`),
		demo.Show("get databaseusers", "True"),
		demo.Kubectl(getPods),
		pods.send("SET", "cart:1", "apples"),

		demo.Say("Fail over. The primary is killed, and its replica takes over with the data."),
		pods.kill("orders-0"),
		demo.Show(getOrders, `Replicating +orders-1`),
		pods.send("GET", "cart:1"),
		demo.Say("The old primary starts again, as a replica."),
		pods.restart,
		demo.Show(getOrders, `True`),

		demo.Say("Resize. The claims grow, and the StatefulSet is recreated around the same pods."),
		demo.Kubectl(edit + `{"spec":{"storage":"2Gi"}}`),
		demo.Show(getOrders, `True .* 2Gi`),
		demo.Kubectl(getClaims),
		demo.Kubectl(getPods),

		demo.Say("Reload. New configuration replaces the replica, and after a handover the primary."),
		demo.Kubectl(edit + `{"spec":{"config":"maxmemory\t100mb"}}`),
		demo.Kubectl(upToDate),
		demo.Kubectl(getSteps),

		demo.Say("Pause. An edit by hand stays for as long as the annotation does."),
		demo.Kubectl("annotate database orders " + apply.PausedAnnotation + "=true"),
		demo.Show(getOrders, "Paused"),
		demo.Kubectl(`patch configmap orders -p {"data":{"valkey.conf":"loglevel\tdebug"}}`),
		demo.Show(getConfig, "debug"),
		demo.Kubectl("annotate database orders " + apply.PausedAnnotation + "-"),
		demo.Show(getConfig, "maxmemory"),
		demo.Kubectl(upToDate),
		demo.Retry(checkUser),

		demo.Say("Upgrade, one database at a time. The next build has a misspelt image, which no plan can see."),
		demo.Plan("database-operator"),

		demo.Say("Its pods never get ready, so the rollout stops by itself at the first database."),
		demo.Upgrade(setup(kubelet.MissingImage)),
		demo.Show(getAll, `(?s)(RolloutQueued.*){2}`),

		demo.Say("A fixed build mends that database, and the others follow in turn."),
		demo.Upgrade(setup(newImage)),
		demo.Show(getAll, `(?s)(True[^\n]*:9\.1.*){3}`),
		pods.send("GET", "cart:1"),
		pods.stop,
	},
}

// With arguments, the demo is the operator's next build.
func main() {
	if len(os.Args) > 1 {
		operator.Main(build(kubelet.MissingImage)...)
	}
	script.Main()
}

func build(image string) []operator.Controller {
	renderer, oneAtATime := controller.Renderer{Image: image}, operator.Options{Apply: apply.Options{MaxRollouts: 1}}
	return []operator.Controller{
		dbv1ctrl.NewDatabaseController(renderer, oneAtATime),
		dbv1ctrl.NewDatabaseUserController(renderer, operator.Options{}),
	}
}

func setup(image string) reconciletest.Setup {
	return func(ctx context.Context, mgr manager.Manager) (err error) {
		for _, c := range build(image) {
			err = errors.Join(err, c.Setup(ctx, mgr))
		}
		return err
	}
}
