package bench

import (
	"fmt"
	"testing"
	"time"
)

const restartTitle = "Restart"

// BenchmarkRestart gives each contender 10,000 dependents in a namespace of its own,
// and times a new process from its start until each owner has had a pass.
func BenchmarkRestart(b *testing.B) {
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
	for round := range sized(5, 1) {
		for i, c := range contenders {
			if round > 0 && took[i] > 3*took[0] { // More turns would only make the run long.
				continue
			}
			r, before, start := &restarts[i], memory().Mallocs, time.Now()
			o := fleets[i].serve(b, c)
			r.times = append(r.times, time.Since(start))
			r.allocations = float64(memory().Mallocs-before) / float64(dependents)
			r.heap = fleets[i].heapOf(o)
			r.requests, r.writes, took[i] = o.requests.Load(), o.writes.Load(), median(r.times)
		}
	}
	t := newTable(restartTitle, perContender("", contenderName, "Lead")...)
	t.row(perContender("Until idle", func(i int) string { return duration(took[i]) }, lead(took))...)
	t.row(perContender("Requests", func(i int) string { return fmt.Sprint(restarts[i].requests) }, "")...)
	t.row(perContender("Writes", func(i int) string { return fmt.Sprint(restarts[i].writes) }, "")...)
	t.row(perContender("Allocations a dependent", func(i int) string { return number(restarts[i].allocations) }, "")...)
	t.row(perContender("Heap bytes a dependent", func(i int) string { return number(restarts[i].heap) }, "")...)
	t.print()
}
