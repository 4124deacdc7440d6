package bench

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// chartKinds are those of testdata/chart/component.yaml.
var chartKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "ServiceAccount"}, {Version: "v1", Kind: "ConfigMap"}, {Version: "v1", Kind: "Service"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"}, {Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"},
	{Group: "apps", Version: "v1", Kind: "Deployment"},
}

func chartValues() map[string]any { return map[string]any{"replicas": 2} }

func chartOf(b *testing.B, components int) fstest.MapFS {
	read := func(name string) *fstest.MapFile {
		data, err := os.ReadFile("testdata/chart/" + name)
		must(b, err)
		return &fstest.MapFile{Data: data}
	}
	files := fstest.MapFS{
		"Chart.yaml":  {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"values.yaml": read("values.yaml"), "templates/_helpers.tpl": read("_helpers.tpl"),
	}
	for i := range components {
		files[fmt.Sprintf("templates/part%d.yaml", i)] = read("component.yaml")
	}
	return files
}

// A chartRun is an operator of a chart, and the owners that it serves in a namespace.
type chartRun struct {
	operator
	files     fstest.MapFS
	namespace string
	owners    []client.Object
	wake      chan event.GenericEvent

	mu sync.Mutex
	// awaited has the owners whose next pass is waited for, and done gets the outcome.
	awaited map[string]bool
	done    chan error
}

type chartOperator func(ctx context.Context, mgr manager.Manager, run *chartRun) error

func startChart(ctx context.Context, mgr manager.Manager, run *chartRun) error {
	c, err := chart.New(nil, run.files, chart.Options{})
	if err != nil {
		return err
	}
	applier, err := apply.New(mgr, apply.Options{FieldManager: "bench", Namespaces: []string{run.namespace}})
	if err != nil {
		return err
	}
	options := reconcile.Options{Dependents: applier, Sources: []source.Source{run.source()}, Controller: controller.Options{MaxConcurrentReconciles: workers}}
	return reconcile.NewLoop[corev1.PodTemplate]("charts", mgr, options).Run(ctx, reconcile.Handler[*corev1.PodTemplate]{
		Reconcile: func(ctx context.Context, owner *corev1.PodTemplate) (reconcile.Result, error) {
			objects, err := c.Render(ctx, owner, chartValues())
			if err == nil {
				_, err = applier.Apply(ctx, owner, objects...)
			}
			return reconcile.Result{}, run.passed(owner.Name, err)
		},
	})
}

func (r *chartRun) source() source.Source {
	return source.Channel(r.wake, &handler.EnqueueRequestForObject{})
}

func (r *chartRun) passed(owner string, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.awaited[owner] {
		if delete(r.awaited, owner); err != nil || len(r.awaited) == 0 {
			clear(r.awaited)
			r.done <- err
		}
	}
	return err
}

// await calls trigger, and returns when each of owners has had a pass.
func (r *chartRun) await(owners []client.Object, trigger func()) {
	r.mu.Lock()
	for _, owner := range owners {
		r.awaited[owner.GetName()] = true
	}
	r.mu.Unlock()
	trigger()
	must(r.tb, <-r.done)
}

func (r *chartRun) passOnce() {
	r.await(r.owners[:1], func() { r.wake <- event.GenericEvent{Object: r.owners[0]} })
}

func newChartRun(b *testing.B, files fstest.MapFS, owners int) *chartRun {
	r := &chartRun{
		operator: operator{tb: b}, files: files, namespace: controlPlane(b).Namespace(b),
		wake: make(chan event.GenericEvent), awaited: map[string]bool{}, done: make(chan error, 1),
	}
	for range owners {
		r.owners = append(r.owners, newOwner(b, r.namespace))
	}
	return r
}

// serve starts an operator, and returns when each owner has had a pass.
func (r *chartRun) serve(start chartOperator, latency time.Duration) {
	connection := rest.CopyConfig(controlPlane(r.tb).Config)
	connection.Wrap(func(next http.RoundTripper) http.RoundTripper { return meter{&r.operator, latency, next} })
	mgr, err := manager.New(connection, manager.Options{
		Logger: logr.Discard(), Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{r.namespace: {}}},
	})
	must(r.tb, err)
	ctx, cancel := context.WithCancel(r.tb.Context())
	var running sync.WaitGroup
	r.stop = func() {
		cancel()
		running.Wait()
		r.stop = nil
	}
	must(r.tb, start(ctx, mgr, r))
	r.await(r.owners, func() { running.Go(func() { _ = mgr.Start(ctx) }) })
}

// heap stops the operator, and returns the MiB that this frees.
func (r *chartRun) heap() float64 {
	running := heap()
	r.stop()
	return (running - heap()) / (1 << 20)
}

// BenchmarkChart runs one chart with package chart, and with an operator on Helm's own actions.
func BenchmarkChart(b *testing.B) {
	operators, owners := []chartOperator{startChart, startHelm}, sized(100, 2)
	t := newTable("A Helm chart", "Objects", "Work", "reconciler-gen", "Helm's actions", "Lead")
	for _, components := range sized([]int{1, 10}, []int{1}) {
		files, objects := chartOf(b, components), fmt.Sprint(components*len(chartKinds))

		var runs []*chartRun
		for _, start := range operators {
			r := newChartRun(b, files, 1)
			r.serve(start, 0)
			for range 2 {
				r.passOnce()
				time.Sleep(cacheLag)
			}
			r.requests.Store(0)
			runs = append(runs, r)
		}
		costs := race(runs[0].passOnce, runs[1].passOnce)
		t.row(objects, "An unchanged pass", duration(costs[0].time), duration(costs[1].time), ratio(costs[1].time, costs[0].time))
		t.row(objects, "Its requests", requestsPerCall(&runs[0].operator, costs[0].calls), requestsPerCall(&runs[1].operator, costs[1].calls), "")

		var took [2]time.Duration
		var requests, installed, restarted [2]float64
		for i, start := range operators {
			runs[i].stop()
			r := newChartRun(b, files, owners)
			took[i] = timed(func() { r.serve(start, 20*time.Millisecond) })
			requests[i], installed[i] = float64(r.requests.Load())/float64(owners), r.heap()
			r.serve(start, 0)
			restarted[i] = r.heap()
		}
		t.row(objects, fmt.Sprint(owners, " owners installed, with 20 ms a request"), duration(took[0]), duration(took[1]), ratio(took[1], took[0]))
		t.row(objects, "Requests for each", number(requests[0]), number(requests[1]), "")
		for i, heaps := range [][2]float64{installed, restarted} {
			t.row(objects, []string{"Heap just after that", "Heap after a restart"}[i], number(heaps[0])+" MiB", number(heaps[1])+" MiB", number(heaps[1]/heaps[0])+"×")
		}
	}
	t.print()
}
