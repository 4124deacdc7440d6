// Command demo shows the website operator at work. Run it with hack/demo.sh website.
package main

import (
	"context"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/examples/internal/demo"
	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	getSite    = "get website blog -o wide"
	getObjects = "get jobs,secrets,configmaps,deployments,services,ingresses -l app.kubernetes.io/instance=blog -o name"
	getEvents  = "get events -o custom-columns=REASON:.reason,MESSAGE:.message --field-selector reason="

	edit = `{"spec":{"pages":{"index.html":"<h1>Welcome</h1>"},"host":null}}`
)

var websites = webv1ctrl.NewWebsiteController(controller.Renderer{}, operator.Options{})

var script = demo.Script{
	Cluster: reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{websites.AddToScheme},
		CRDPaths:    []string{"examples/website/config/web.example.com_websites.yaml"},
		Controllers: []string{"garbagecollector"},
	},
	Setup: websites.Setup,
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

		demo.Say("Plan. The next build gives the servers a time zone, and drops the Ingress. What would it do? Nothing is written."),
		demo.Plan("website-operator"),

		demo.Say("Edit. A new page, and no host."),
		demo.Kubectl("patch website blog --type merge -p " + edit),
		demo.Show(getSite, `blog\.default\.svc`),
		demo.Kubectl(getObjects),

		demo.Say("Delete. The site's objects go with it."),
		demo.Kubectl("delete website blog"),
		demo.Show(getObjects, "^$"),
	},
}

// With arguments, the demo is the operator's next build.
func main() {
	if len(os.Args) > 1 {
		operator.Main(webv1ctrl.NewWebsiteController(webv1ctrl.WebsiteRendererFunc(renderNextBuild), operator.Options{}))
	}
	script.Main()
}

func renderNextBuild(
	ctx context.Context, site *webv1.Website, read webv1ctrl.WebsiteReader,
) (webv1ctrl.WebsiteObjects, error) {
	objects, err := controller.Renderer{}.RenderWebsite(ctx, site, read)
	for _, deployment := range objects.Deployments {
		server := &deployment.Spec.Template.Spec.Containers[0]
		server.Env = append(server.Env, corev1.EnvVar{Name: "TZ", Value: "UTC"})
	}
	objects.Ingresses = nil
	return objects, err
}

func report(status func(context.Context, client.Client, client.ObjectKey) error, name string) demo.Act {
	return func(ctx context.Context, stage demo.Stage) error {
		return status(ctx, stage.Client, client.ObjectKey{Namespace: "default", Name: name})
	}
}
