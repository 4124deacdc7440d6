package bench

import (
	"testing"
	"time"
)

const firstApplyTitle = "First apply of 30 objects: time / requests"

// BenchmarkFirstApply creates the set of a new owner, once its kinds are watched.
func BenchmarkFirstApply(b *testing.B) {
	t := newTable(firstApplyTitle, perContender("Added to each request", contenderName, "Lead")...)
	for _, latency := range []time.Duration{20 * time.Millisecond, 0} {
		namespace := controlPlane(b).Namespace(b)
		operators := make([]*operator, len(contenders))
		for i, c := range contenders {
			owner := newOwner(b, namespace)
			operators[i] = c.run(b, setting{kinds: apps(owner, perApp), latency: latency})
			operators[i].settle(owner, apps(owner, perApp))
			operators[i].requests.Store(0)
		}
		rounds, times := sized(5, 1), make([][]time.Duration, len(contenders))
		for range rounds {
			for i, o := range operators {
				owner := newOwner(b, namespace)
				set, start := apps(owner, 30), time.Now()
				o.apply(owner, set)
				times[i] = append(times[i], time.Since(start))
			}
		}
		took := make([]time.Duration, len(contenders))
		for i, o := range operators {
			took[i] = median(times[i])
			o.stop()
		}
		t.row(perContender(latency.String(), func(i int) string {
			return duration(took[i]) + " / " + requestsPerCall(operators[i], rounds)
		}, lead(took))...)
	}
	t.print()
}
