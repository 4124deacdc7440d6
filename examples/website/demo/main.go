// Command demo shows the website operator at work. Run it with hack/demo.sh website.
package main

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/examples/internal/demo"
	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	getSite    = "get website blog -o wide"
	getObjects = "get jobs,secrets,configmaps,deployments,services,ingresses -l app.kubernetes.io/instance=blog -o name"
	getEvents  = "get events -o custom-columns=REASON:.reason,MESSAGE:.message --field-selector reason="

	edit = `{"spec":{"pages":{"index.html":"<h1>Welcome</h1>"},"host":null}}`
)

var script = demo.Script{
	Cluster: reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{webv1.AddToScheme},
		CRDPaths:    []string{"examples/website/config/web.example.com_websites.yaml"},
		Controllers: []string{"garbagecollector"},
	},
	Setup: func(ctx context.Context, mgr manager.Manager) error {
		applier, err := newApplier(mgr)
		if err != nil {
			return err
		}
		return controller.Run(ctx, mgr, applier)
	},
	Acts: []demo.Act{
		demo.Say("Create. The migration runs first, and nothing else exists until it succeeds."),
		demo.Kubectl("apply -f examples/website/sample.yaml"),
		demo.Show(getSite, "waiting for Job"),
		demo.Kubectl(getObjects),

		demo.Say("This cluster has no nodes, so the demo reports the Job complete..."),
		report(reconciletest.CompleteJob, "blog-migration"),
		demo.Show(getSite, "waiting for Deployment"),
		demo.Kubectl(getObjects),

		demo.Say("...and the Deployment available."),
		report(reconciletest.RollOut, "blog"),
		demo.Show(getSite, "True"),

		demo.Say("Drift. Someone edits a page behind the operator's back."),
		demo.Kubectl(`patch configmap blog -p {"data":{"index.html":"defaced"}} -o jsonpath={.data.index\.html}`),

		demo.Say("Repair. The page is back, and an Event says who had changed it."),
		demo.Show(`get configmap blog -o jsonpath={.data.index\.html}`, "Hello"),
		demo.Show(getEvents+"Updated", "changed by kubectl-patch"),

		demo.Say("Plan. What would a new page and no host do? Reconciler.Plan writes nothing."),
		plan,
		demo.Say("The same edit, for real."),
		demo.Kubectl("patch website blog --type merge -p " + edit),
		demo.Show(getSite, `blog\.default\.svc`),
		demo.Kubectl(getObjects),

		demo.Say("Delete. The site's objects go with it."),
		demo.Kubectl("delete website blog"),
		demo.Show(getObjects, "^$"),
	},
}

func main() { script.Main() }

func newApplier(mgr manager.Manager) (*apply.Applier, error) {
	return apply.New(mgr, apply.Options{FieldManager: controller.Name})
}

func report(status func(context.Context, client.Client, client.ObjectKey) error, name string) demo.Act {
	return func(ctx context.Context, stage demo.Stage) error {
		return status(ctx, stage.Client, client.ObjectKey{Namespace: "default", Name: name})
	}
}

// plan has an applier of its own, as a command-line tool would.
func plan(ctx context.Context, stage demo.Stage) error {
	site := &webv1.Website{}
	site.Namespace, site.Name = "default", "blog"
	if err := stage.Client.Patch(ctx, site, client.RawPatch(types.MergePatchType, []byte(edit)), client.DryRunAll); err != nil {
		return err
	}
	applier, err := newApplier(stage.Manager)
	if err != nil {
		return err
	}
	reconciler := controller.Reconciler{Applier: applier, Cache: stage.Client}
	changes, err := reconciler.Plan(ctx, site)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(stage.Out, changes)
	return err
}
