package chart_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
)

// These are a declared controller's default, and the limit that the generator gives an operator of charts.
const workers, memoryLimit = 16, 2 << 30

// largest renders as much as the limits allow. Its generated values have the templates
// run several times, and several outputs are then held at once.
const largest = `-- templates/a.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }}}, stringData: {a: "{{ randAlpha 9 }}", b: "{{ uuidv4 | sha256sum }}"}}
{{ range $i := until (int .Values.objects) }}
---
{metadata: {name: {{ $.Release.Name }}-{{ $i }}}, {{ printf $.Values.format (repeat (int $.Values.times) $.Values.item) }}}
{{ end }}`

var largestValues = map[string]map[string]any{
	"the most items": {
		"objects": 3, "times": 80_000, "item": "a,",
		"format": "apiVersion: v1, kind: PodTemplate, template: {spec: {containers: [{name: a, image: a, args: [%s]}]}}",
	},
	"the most maps": {
		"objects": 40, "times": 3000, "item": "{port: 1},",
		"format": "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {ingress: [{ports: [%s]}]}",
	},
	"the most text": {
		"objects": 15, "times": 1_000_000, "item": "a", "format": "apiVersion: v1, kind: ConfigMap, data: {a: %s}",
	},
}

// The test runs itself in a process of its own, whose memory no other test takes. Run it without
// the race detector, which can slow the largest renderings past their time limit.
func TestTheScaffoldsMemoryHoldsWhileAllWorkersAreAtTheLimits(t *testing.T) {
	const alone = "CHART_TEST_ALONE"
	if !*long {
		t.Skip("it runs with -long -race=false")
	}
	if os.Getenv(alone) == "" {
		self := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name(), "-test.v", "-long")
		self.Env = append(os.Environ(), alone+"=true")
		output, err := self.CombinedOutput()
		t.Logf("%s", output)
		must(t, err)
		return
	}
	debug.SetMemoryLimit(memoryLimit / 100 * 95)
	for name, e := range excesses() {
		c := load(t, files(e.archive), chart.Options{})
		checkMemory(t, name, func(int) { e.check(t, c) })
	}
	for name, values := range largestValues {
		t.Run(name, func(t *testing.T) { installLargest(t, values) })
	}
}

// installLargest renders and applies, since a worker holds its objects until its pass ends.
func installLargest(t *testing.T, values map[string]any) {
	cluster := controlPlane(t)
	namespace := cluster.Namespace(t)
	var applier *apply.Applier
	mgr := cluster.Run(t, func(_ context.Context, mgr manager.Manager) (err error) {
		applier, err = apply.New(mgr, apply.Options{FieldManager: namespace})
		return err
	})
	c, err := chart.New(mgr, files(largest), chart.Options{})
	must(t, err)
	install := func(worker int) error {
		owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("owner", worker)}}
		if err := cluster.Client.Create(t.Context(), owner); err != nil {
			return err
		}
		objects, err := c.Render(t.Context(), owner, values)
		if err == nil {
			_, err = applier.Apply(t.Context(), owner, objects...)
		}
		return err
	}
	checkMemory(t, "installing", func(worker int) {
		if err := install(worker); err != nil {
			t.Errorf("%.300v", err)
		}
	})
}

// checkMemory has all workers do work at once.
func checkMemory(t *testing.T, name string, work func(worker int)) {
	peak := peakMemory(func() {
		var all sync.WaitGroup
		for worker := range workers {
			all.Go(func() { work(worker) })
		}
		all.Wait()
	})
	t.Logf("%s: %d MiB", name, peak>>20)
	if peak > memoryLimit {
		t.Errorf("%s takes %d MiB", name, peak>>20)
	}
}

// peakMemory returns the most memory that the Go runtime held while work ran.
func peakMemory(work func()) (peak uint64) {
	debug.FreeOSMemory()
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for running := true; running; runtime.Gosched() {
		select {
		case <-done:
			running = false
		case <-time.After(time.Millisecond):
		}
		metrics.Read(samples)
		peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
	}
	return peak
}
