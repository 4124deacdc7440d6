package bench

import (
	"math"
	"runtime"
	"slices"
	"testing"
	"time"
)

// sized returns full, or tiny in a run that only shows that the benchmarks work.
func sized[T any](full, tiny T) T {
	if testing.Short() {
		return tiny
	}
	return full
}

// A cost is that of one call.
type cost struct {
	// time is the median of the turns, and low and high are their extremes.
	time, low, high time.Duration
	allocations     float64
	calls           int
}

// race gives each of works several turns in rotation, so that other load on the machine slows all alike.
func race(works ...func()) []cost {
	turns, turn := sized(5, 1), sized(100*time.Millisecond, 0)
	costs, times := make([]cost, len(works)), make([][]time.Duration, len(works))
	for range turns {
		for i, work := range works {
			runtime.GC() // Each pays for its own garbage.
			before, start, calls := memory().Mallocs, time.Now(), 0
			for ; calls == 0 || time.Since(start) < turn; calls++ {
				work()
			}
			times[i] = append(times[i], time.Since(start)/time.Duration(calls))
			costs[i].allocations += float64(memory().Mallocs - before)
			costs[i].calls += calls
		}
	}
	for i := range costs {
		c := &costs[i]
		c.time, c.low, c.high = median(times[i]), slices.Min(times[i]), slices.Max(times[i])
		c.allocations /= float64(c.calls)
	}
	return costs
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func memory() *runtime.MemStats {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return &stats
}

// heap returns the bytes that are reachable, once they no longer change: Events are sent, and what has
// been stopped lets go of its memory, a little later.
func heap() float64 {
	last := math.Inf(1)
	for {
		time.Sleep(sized(time.Second, cacheLag))
		for range 3 { // Pools and finalizers each hold memory for one more cycle.
			runtime.GC()
		}
		now := float64(memory().HeapAlloc)
		if math.Abs(now-last) < 64<<10 {
			return now
		}
		last = now
	}
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}
