package bench

import (
	"bytes"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	declared "github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var websiteSites = flag.Int("sites", 1000, "the number of sites in BenchmarkWebsite")

const (
	websiteTitle = "The website operator as a process"

	newSitesRow   = "New sites, until all are applied"
	peakMemoryRow = "Peak memory"
	restartRow    = "A restart, until idle"

	roundTrip = 20 * time.Millisecond
)

// A websiteContender is one of the operators, with a control plane of its own.
type websiteContender struct {
	*hosting
	program string
	args    []string
	through *proxy

	first firstRun
	// restartWrites counts the writes of the last restart, and edits the sites that have been edited.
	restartWrites int64
	edits         int
}

func newWebsiteContender(b *testing.B, pkg string, args ...string) *websiteContender {
	c := &websiteContender{hosting: newHosting(b), program: buildProgram(b, pkg)}
	c.through = newProxy(b, c.Config, roundTrip)
	c.args = append(slices.Clip(args), "--kubeconfig="+c.through.kubeconfig)
	return c
}

type firstRun struct {
	time     time.Duration
	requests int64
	memory   float64
}

// applyAll times the operator from its start until every site is applied. It stops the operator once that is idle.
func (c *websiteContender) applyAll() {
	before, start := c.through.requests.Load(), time.Now()
	p := startProcess(c.b, c.program, c.args)
	defer p.stop()
	c.awaitApplied()
	c.first.time = time.Since(start)
	c.through.awaitSilence()
	c.first.requests, c.first.memory = c.through.requests.Load()-before, p.peakMemory()
}

// restart times the operator from its start until it has been through every site.
func (c *websiteContender) restart() time.Duration {
	before, start := c.through.writes.Load(), time.Now()
	p := startProcess(c.b, c.program, c.args)
	defer p.stop()
	p.awaitPasses(c.sites)
	c.restartWrites = c.through.writes.Load() - before
	return time.Since(start)
}

// editAtRestart edits a site from the middle as the operator starts, and times it until the site's Deployment has changed.
func (c *websiteContender) editAtRestart() time.Duration {
	c.edits++
	start := time.Now()
	p := startProcess(c.b, c.program, c.args)
	defer p.stop()
	c.changeImage(c.sites/2+c.edits%5, fmt.Sprint("web:edit-", c.edits))()
	took := time.Since(start)
	c.through.awaitSilence()
	return took
}

// takeTurns returns the median time of each contender.
func takeTurns(all []*websiteContender, work func(*websiteContender) time.Duration) []time.Duration {
	times := make([][]time.Duration, len(all))
	for range sized(5, 1) {
		for i, c := range all {
			times[i] = append(times[i], work(c))
		}
	}
	medians := make([]time.Duration, len(all))
	for i := range all {
		medians[i] = median(times[i])
	}
	return medians
}

// newWebsiteContenders returns our operator and the builder's, each of which has applied that many sites.
func newWebsiteContenders(b *testing.B, sites int) []*websiteContender {
	all := []*websiteContender{
		newWebsiteContender(b, websiteOperator, "--probe-address=0"),
		newWebsiteContender(b, "./builder", "--workers=8"),
		newWebsiteContender(b, "./builder", "--workers=16"),
	}
	for _, c := range all {
		c.addSecrets("stranger-", 0, sites*10)
		c.growTo(sites)
		c.applyAll()
	}
	return all
}

// BenchmarkWebsite runs the example and its twin from the builder as processes.
func BenchmarkWebsite(b *testing.B) {
	sites := sized(*websiteSites, 10)
	t := newTable(websiteTitle, "", "A declared controller", "Builder, 8 workers", "Lead", "Builder, 16 as ours", "Lead")
	timeRow := func(name string, times []time.Duration) {
		t.row(name, duration(times[0]), duration(times[1]), ratio(times[1], times[0]), duration(times[2]), ratio(times[2], times[0]))
	}
	all := newWebsiteContenders(b, sites)
	figureRow := func(name, unit string, figure func(*websiteContender) float64) {
		cell := func(i int) string { return fmt.Sprintf("%.0f%s", figure(all[i]), unit) }
		lead := func(i int) string { return number(figure(all[i])/figure(all[0])) + "×" }
		t.row(name, cell(0), cell(1), lead(1), cell(2), lead(2))
	}
	timeRow(newSitesRow, []time.Duration{all[0].first.time, all[1].first.time, all[2].first.time})
	figureRow("Requests for that", "", func(c *websiteContender) float64 { return float64(c.first.requests) })
	figureRow(peakMemoryRow, " MiB", func(c *websiteContender) float64 { return c.first.memory })

	timeRow(restartRow, takeTurns(all, (*websiteContender).restart))
	t.row("Writes for that", fmt.Sprint(all[0].restartWrites), fmt.Sprint(all[1].restartWrites), "", fmt.Sprint(all[2].restartWrites), "")
	timeRow("A site edited at the restart, until its Deployment has changed", takeTurns(all, (*websiteContender).editAtRestart))
	for _, c := range all {
		c.Stop()
	}
	if !testing.Short() {
		few := newWebsiteContenders(b, sites/10)
		timeRow("The same, among a tenth of the sites and Secrets", takeTurns(few, (*websiteContender).editAtRestart))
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
