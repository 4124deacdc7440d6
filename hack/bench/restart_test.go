package bench

import (
	"fmt"
	"testing"
	"time"
)

const restartTitle = "Restart"

// BenchmarkRestart gives us and the fastest peer 10,000 dependents each, in a namespace of
// its own, and times a new process from its start until each owner has had a pass.
func BenchmarkRestart(b *testing.B) {
	contenders := []contender{ours, guarded}
	fleets := make([]fleet, len(contenders))
	for i, c := range contenders {
		fleets[i] = newFleet(b, sized(10_000, 60), apps, perApp)
		fleets[i].serve(b, c).stop()
	}
	type restart struct {
		times             []time.Duration
		requests, writes  int64
		allocations, heap float64
	}
	restarts, took := make([]restart, len(contenders)), make([]time.Duration, len(contenders))
	dependents := len(fleets[0].owners) * perApp
	for range sized(7, 1) {
		for i, c := range contenders {
			r, before, start := &restarts[i], memory().Mallocs, time.Now()
			o := fleets[i].serve(b, c)
			r.times = append(r.times, time.Since(start))
			r.allocations = float64(memory().Mallocs-before) / float64(dependents)
			r.heap = fleets[i].heapOf(o)
			r.requests, r.writes, took[i] = o.requests.Load(), o.writes.Load(), median(r.times)
		}
	}
	our, their := restarts[0], restarts[1]
	t := newTable(restartTitle, "", ours.name, guarded.name, "Lead")
	t.row("Until idle", duration(took[0]), duration(took[1]), lead(took))
	t.row("Requests", fmt.Sprint(our.requests), fmt.Sprint(their.requests), "")
	t.row("Writes", fmt.Sprint(our.writes), fmt.Sprint(their.writes), "")
	t.row("Allocations a dependent", number(our.allocations), number(their.allocations), "")
	t.row("Heap bytes a dependent", number(our.heap), number(their.heap), "")
	t.print()
}
