package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
	declared "github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// BenchmarkAdmission times a new image for one site, with and without the preview.
func BenchmarkAdmission(b *testing.B) {
	h := newHosting(b)
	unseen := h.Namespace(b) // Neither the webhook nor the controller see this namespace.
	must(b, h.Client.Create(b.Context(), &webv1.Website{
		ObjectMeta: metav1.ObjectMeta{Namespace: unseen, Name: "site-0"}, Spec: webv1.WebsiteSpec{Image: "web:1"},
	}))
	version := 1
	newImage := func(namespace string, options ...client.PatchOption) func() {
		return func() {
			version++
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"image": "web:%d"}}`, version))
			site := &webv1.Website{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "site-0"}}
			must(b, h.Client.Patch(b.Context(), site, patch, options...))
		}
	}

	t := newTable("An update at admission", "Sites", "Without webhooks", "The preview adds", "Ratio", "Requests of a preview")
	for _, sites := range sized([]int{100, 1000}, []int{10}) {
		h.growTo(sites)
		mgr := h.Run(b, webv1ctrl.NewWebsiteController(controller.Renderer{}, declared.Options{}).Setup,
			reconciletest.InNamespaces("default"), reconciletest.ServeWebhooks(previewAlone(b)))
		h.awaitApplied()
		mgr.Quiet(b)
		mgr.ClearRequests()
		// Dry runs keep the controller's passes out of the difference.
		costs := race(newImage(unseen), newImage(unseen, client.DryRunAll), newImage("default", client.DryRunAll))
		requests := float64(len(mgr.Requests(reconciletest.Read, reconciletest.DryRun))) / float64(costs[2].calls)
		mgr.Stop()
		added := costs[2].time - costs[1].time
		t.row(fmt.Sprint(sites), duration(costs[0].time), duration(added), ratio(added, costs[0].time), number(requests))
	}
	t.print()
}

// previewAlone returns a folder with the example's webhook configuration, without the validator.
func previewAlone(b *testing.B) string {
	manifests := strings.Split(scratch.Read(b, "../../examples/website/config/webhooks.yaml"), "\n---\n")
	var configuration admissionregistrationv1.ValidatingWebhookConfiguration
	must(b, yaml.Unmarshal([]byte(manifests[len(manifests)-1]), &configuration))
	isValidator := func(w admissionregistrationv1.ValidatingWebhook) bool { return !strings.HasPrefix(w.Name, "preview.") }
	configuration.Webhooks = slices.DeleteFunc(configuration.Webhooks, isValidator)
	text, err := yaml.Marshal(configuration)
	must(b, err)
	dir := b.TempDir()
	must(b, os.WriteFile(filepath.Join(dir, "webhooks.yaml"), text, 0o600))
	return dir
}
