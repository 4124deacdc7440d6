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

// BenchmarkAdmission times an edit of one site, with and without the preview.
func BenchmarkAdmission(b *testing.B) {
	h := newHosting(b)
	t := newTable("An update at admission", "Sites", "Without webhooks", "The preview adds", "Ratio", "Requests of a preview")
	for _, sites := range sized([]int{100, 1000}, []int{10}) {
		h.growTo(sites)
		mgr := h.Run(b, webv1ctrl.NewWebsiteController(controller.Renderer{}, declared.Options{}).Setup,
			reconciletest.InNamespaces("default"), reconciletest.ServeWebhooks(previewAlone(b)))
		h.awaitApplied()
		site := h.migratedSite(mgr)
		unseen := h.copyOf(site) // Neither the webhook nor the controller see its namespace.
		mgr.Quiet(b)
		mgr.ClearRequests()

		// Dry runs keep the controller's passes out of the difference.
		costs := race(h.scaler(unseen), h.scaler(unseen, client.DryRunAll), h.scaler(site, client.DryRunAll))
		requests := float64(len(mgr.Requests(reconciletest.Read, reconciletest.DryRun))) / float64(costs[2].calls)
		mgr.Stop()
		added := costs[2].time - costs[1].time
		t.row(fmt.Sprint(sites), duration(costs[0].time), duration(added), ratio(added, costs[0].time), number(requests))
	}
	t.print()
}

// migratedSite returns a site whose sixth dependent is a migration that has run.
func (h *hosting) migratedSite(mgr *reconciletest.Manager) *webv1.Website {
	ctx := h.b.Context()
	site := &webv1.Website{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("site-", h.sites-1)}}
	must(h.b, h.Client.Patch(ctx, site, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"migration": ["migrate"]}}`))))
	mgr.Quiet(h.b)
	job := client.ObjectKey{Namespace: site.Namespace, Name: site.Name + "-migration"}
	must(h.b, reconciletest.CompleteJob(ctx, h.Client, job))
	mgr.Quiet(h.b)
	must(h.b, h.Client.Get(ctx, client.ObjectKeyFromObject(site), site))
	return site
}

// copyOf stores site in a new namespace, with its annotations, managed fields and status.
func (h *hosting) copyOf(site *webv1.Website) *webv1.Website {
	copied := site.DeepCopy()
	copied.Namespace, copied.ResourceVersion = h.Namespace(h.b), ""
	must(h.b, h.Client.Create(h.b.Context(), copied))
	copied.Status = site.Status
	must(h.b, h.Client.Status().Update(h.b.Context(), copied))
	return copied
}

// scaler returns a func that gives site other replicas at each call.
func (h *hosting) scaler(site *webv1.Website, options ...client.PatchOption) func() {
	calls := 0
	return func() {
		calls++
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, 3+calls%2))
		must(h.b, h.Client.Patch(h.b.Context(), site.DeepCopy(), patch, options...))
	}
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
