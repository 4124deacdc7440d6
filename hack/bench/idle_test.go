package bench

import (
	"fmt"
	"testing"
	"time"
)

const idleTitle = "Unchanged pass: time"

// BenchmarkIdle applies a set that has not changed. Building it is the caller's work, and is not timed.
func BenchmarkIdle(b *testing.B) {
	times := newTable(idleTitle, perContender("Set", contenderName, "Lead")...)
	counts := newTable("Unchanged pass: requests / allocations", perContender("Set", contenderName)...)
	for _, form := range []struct {
		name  string
		build builder
		kinds int
	}{{"typed", apps, perApp}, {"unstructured", untypedApps(b), perApp}, {"custom", websites, 1}} {
		for _, size := range sized([]int{6, 600}, []int{6}) {
			operators, passes := make([]*operator, len(contenders)), make([]func(), len(contenders))
			for i, c := range contenders {
				owner := newOwner(b, controlPlane(b).Namespace(b))
				set := form.build(owner, size)
				o := c.run(b, setting{kinds: set[:form.kinds]})
				o.settle(owner, set)
				o.requests.Store(0)
				operators[i], passes[i] = o, func() { o.apply(owner, set) }
			}
			costs, took := race(passes...), make([]time.Duration, len(contenders))
			for i, o := range operators {
				took[i] = costs[i].time
				o.stop()
			}
			name := fmt.Sprint(size, " ", form.name)
			times.row(perContender(name, func(i int) string { return duration(took[i]) }, lead(took))...)
			counts.row(perContender(name, func(i int) string {
				return requestsPerCall(operators[i], costs[i].calls) + " / " + number(costs[i].allocations)
			})...)
		}
	}
	times.print()
	counts.print()
}

// requestsPerCall does not round a rare request down to none.
func requestsPerCall(o *operator, calls int) string {
	each := float64(o.requests.Load()) / float64(calls)
	if each > 0 && each < 0.01 {
		return "<0.01"
	}
	return number(each)
}
