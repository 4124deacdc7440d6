package bench

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const websiteOperator = "github.com/reconcilergen/reconciler-gen/examples/website"

// A hosting is a control plane of its own, since the website operators watch every namespace.
type hosting struct {
	*reconciletest.Cluster
	b     *testing.B
	sites int
}

func newHosting(b *testing.B) *hosting {
	return &hosting{Cluster: reconciletest.Start(b, controlPlaneOptions), b: b}
}

func (h *hosting) createEach(from, to int, build func(i int) client.Object) {
	inParallel(h.b, from, to, func(i int) error { return h.Client.Create(h.b.Context(), build(i)) })
}

func (h *hosting) addSecrets(prefix string, from, to int) {
	h.createEach(from, to, func(i int) client.Object {
		noise := make([]byte, 4<<10)
		rand.Read(noise)
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint(prefix, i)}, Data: map[string][]byte{"key": noise}}
	})
}

// growTo adds sites of five dependents each. Ten of them read one Secret.
func (h *hosting) growTo(sites int) {
	h.addSecrets("env-", h.sites/10, sites/10)
	h.createEach(h.sites, sites, func(i int) client.Object {
		name := fmt.Sprint("site-", i)
		return &webv1.Website{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: webv1.WebsiteSpec{
			Image: "web:1", Replicas: new(int32(2)), Host: name + ".example.com", EnvSecretName: fmt.Sprint("env-", i/10),
			Pages: map[string]string{"index.html": "<h1>" + name + "</h1>"},
		}}
	})
	h.sites = sites
}

// awaitApplied returns when the status of every site says that it only waits for its pods.
func (h *hosting) awaitApplied() {
	applied := sets.New[string]()
	for len(applied) < h.sites { // The server ends a watch that falls behind.
		watch, err := h.Client.Watch(h.b.Context(), &webv1.WebsiteList{})
		must(h.b, err)
		for open := true; open && len(applied) < h.sites; {
			select {
			case event, more := <-watch.ResultChan():
				open = more
				if site, ok := event.Object.(*webv1.Website); ok {
					if ready := meta.FindStatusCondition(site.Status.Conditions, apply.ConditionReady); ready != nil && ready.Reason == apply.ReasonProgressing {
						applied.Insert(site.Name)
					}
				}
			case <-time.After(2 * time.Minute):
				h.b.Fatalf("the operator has stopped at %d of %d sites", len(applied), h.sites)
			}
		}
		watch.Stop()
	}
}

// changeImage gives a site a new image, and returns a func that waits until the site's Deployment has it.
func (h *hosting) changeImage(site int, image string) (await func()) {
	ctx, name := h.b.Context(), fmt.Sprint("site-", site)
	watch, err := h.Client.Watch(ctx, &appsv1.DeploymentList{}, client.MatchingFields{"metadata.name": name})
	must(h.b, err)
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"image":%q}}`, image))
	must(h.b, h.Client.Patch(ctx, &webv1.Website{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}, patch))
	return func() {
		defer watch.Stop()
		for event := range watch.ResultChan() {
			deployment, ok := event.Object.(*appsv1.Deployment)
			if ok && deployment.Spec.Template.Spec.Containers[0].Image == image {
				return
			}
		}
		h.b.Fatalf("the watch ended before Deployment %s had changed", name)
	}
}
