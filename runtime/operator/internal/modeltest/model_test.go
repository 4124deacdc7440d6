package modeltest

import (
	"flag"
	"fmt"
	"testing"
)

var long = flag.Bool("long", false, "run 300 seeds")

const stepsOfASeed = 8

// A seed fixes the steps, but not how they interleave with the operator's requests. To repeat a seed, pass
// -long -run 'TestEveryFeatureAtOnce/^17$' -count 10.
func TestEveryFeatureAtOnce(t *testing.T) {
	seeds := 6
	if *long {
		seeds = 300
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			defer w.checkHistory()

			w.install()
			for range stepsOfASeed {
				w.takeRandomStep()
			}
			w.mendTroubles()
			w.awaitGoal()
		})
	}
}
