package bench

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"os/exec"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	declared "github.com/reconcilergen/reconciler-gen/runtime/operator"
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

var websiteSites = flag.Int("sites", 1000, "the number of sites in BenchmarkWebsite")

const (
	websiteTitle = "The website operator as a process"
	tunedBuilder = "The same, with as many workers as ours"
)

// BenchmarkWebsite times the example from the start of its process, on a cluster where none of its sites has been applied.
func BenchmarkWebsite(b *testing.B) {
	const latency = 20 * time.Millisecond
	sites, strangers := sized(*websiteSites, 10), sized(*websiteSites*10, 10)
	t := newTable(websiteTitle, "Operator", "Time", "Time over ours", "Requests", "Peak memory, MiB", "Memory over ours")
	website, builder := buildProgram(b, websiteOperator), buildProgram(b, "./builder")
	var ourTime time.Duration
	var ourMemory float64
	for i, c := range []struct {
		name, program string
		args          []string
	}{
		{"A declared controller", website, []string{"--probe-address=0"}},
		{"Builder and CreateOrUpdate, as they come", builder, nil},
		{tunedBuilder, builder, []string{fmt.Sprint("--workers=", workers)}},
	} {
		h := newHosting(b)
		h.addSecrets("stranger-", 0, strangers)
		h.growTo(sites)
		through := newProxy(b, h.Config, latency)
		cmd := exec.CommandContext(b.Context(), c.program, append(c.args, "--kubeconfig="+through.kubeconfig)...)
		took := timed(func() {
			must(b, cmd.Start())
			h.awaitApplied()
		})
		requests, memory := through.requests.Load(), peakMemory(cmd)
		must(b, cmd.Process.Kill())
		_ = cmd.Wait()
		h.Stop()
		if i == 0 {
			ourTime, ourMemory = took, memory
		}
		t.row(c.name, duration(took), ratio(took, ourTime), fmt.Sprint(requests), number(memory), number(memory/ourMemory)+"×")
	}
	t.print()
}

// BenchmarkDeclared counts the requests of a declared controller, and of its plan, while nothing changes.
func BenchmarkDeclared(b *testing.B) {
	h, website := newHosting(b), buildProgram(b, websiteOperator)
	t := newTable("Unchanged sites, each of which reads a Secret", "Sites", "Requests of a pass over all", "Requests of plan", "Later pages of lists, among them", "Time of plan")
	for _, sites := range sized([]int{100, 1000}, []int{10, 20}) {
		h.growTo(sites)
		mgr := h.Run(b, webv1ctrl.NewWebsiteController(controller.Renderer{}, declared.Options{}).Setup)
		h.awaitApplied()
		mgr.Quiet(b)
		mgr.ClearRequests()
		mgr.Resync(b)
		idle := len(mgr.Requests(reconciletest.Read, reconciletest.Write, reconciletest.DryRun, reconciletest.Discovery, reconciletest.Event))
		mgr.Stop()

		through := newProxy(b, h.Config, 0)
		took := timed(func() {
			output, err := exec.CommandContext(b.Context(), website, "plan", "--kubeconfig="+through.kubeconfig).CombinedOutput()
			if err != nil || !bytes.Contains(output, fmt.Appendf(nil, " %d unchanged", sites)) {
				b.Fatalf("plan printed:\n%s\nerror: %v", output, err)
			}
		})
		t.row(fmt.Sprint(sites), fmt.Sprint(idle), fmt.Sprint(through.requests.Load()), fmt.Sprint(through.laterPages.Load()), duration(took))
	}
	t.print()
}
