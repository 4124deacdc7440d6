package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func setNote(note string) func(context.Context, *Widget) error {
	return func(_ context.Context, w *Widget) error {
		w.Status.Note = note
		return nil
	}
}

func setReady(_ context.Context, w *Widget) error {
	meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Done"})
	return nil
}

func (f *fixture) hasConditions(name string, want ...string) func() error {
	return func() error {
		var got []string
		for _, condition := range f.get(name).Status.Conditions {
			got = append(got, condition.Type)
		}
		return differ("conditions", want, got)
	}
}

func TestSettingTheSameConditionIsQuiet(t *testing.T) {
	for name, change := range map[string]func(*cache.Options){
		"plain cache":             func(*cache.Options) {},
		"without managedFields":   func(o *cache.Options) { o.DefaultTransform = cache.TransformStripManagedFields() },
		"cache that never copies": func(o *cache.Options) { o.DefaultUnsafeDisableDeepCopy = new(true) },
	} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			f.onReconcile, f.onFinalize = setReady, succeed
			f.create("w")
			m := f.run(func(_ *rest.Config, o *manager.Options) { change(&o.Cache) })
			m.Converges(t, f.hasConditions("w", "Ready"))
			f.expect(differ("writes", 2, len(m.Requests(reconciletest.Write))))
		})
	}
}

// stepLimiter retries at once up to a number of failures in a row, and then not for an hour.
func stepLimiter(failures int) workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemFastSlowRateLimiter[reconcile.Request](0, time.Hour, failures)
}

func TestBackoffHoldsWhileTheStatusKeepsChanging(t *testing.T) {
	f := parallelFixture(t)
	f.options.Controller.RateLimiter = stepLimiter(4)
	f.onReconcile = func(_ context.Context, w *Widget) error {
		if w.Name != "w" {
			return nil
		}
		w.Status.Count++
		w.Status.Note = "failure " + strconv.Itoa(w.Status.Count)
		return errors.New(w.Status.Note)
	}
	f.run()
	f.create("w")
	f.awaitNote("w", "failure 5")
	f.wantCalls("w", "reconcile", "reconcile", "reconcile", "reconcile", "reconcile")
}

func TestStatusSurvivesAConflictAndSoDoesTheOtherWriters(t *testing.T) {
	f := parallelFixture(t)
	// Only the pass that met the conflict can store the status.
	f.predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
	f.onReconcile = setReady
	f.create("w")
	m := f.run(beforeWrite(1, func() {
		f.patchStatus(`{"count":7,"unknownToGo":"kept","conditions":[{"type":"Theirs","status":"True"}]}`)
	}))
	reconciletest.Eventually(t, f.hasConditions("w", "Theirs", "Ready"))
	f.expect(differ("their fields", "7 kept", f.Kubectl(t, "get", "widget/w", "-n", f.namespace, "-o=jsonpath={.status.count} {.status.unknownToGo}")))
	f.wantCalls("w", "reconcile")
	f.wantNoErrorLogged(m)
}

func TestStatusIsStoredAfterALongRunOfConflicts(t *testing.T) {
	f := parallelFixture(t)
	f.predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
	f.onReconcile = setNote("seen")
	f.create("w")
	var writes atomic.Int32
	m := f.run(reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Class == reconciletest.Write && writes.Add(1) <= 15 {
			f.patchStatus(fmt.Sprintf(`{"count":%d}`, writes.Load()))
		}
		return send()
	}))
	f.awaitNote("w", "seen")
	f.expect(differ("their count", 15, f.get("w").Status.Count))
	f.wantNoErrorLogged(m)
}

func TestStatusIsStoredAfterAFailure(t *testing.T) {
	terminal := func(context.Context) error { return ctrlreconcile.TerminalError(errors.New("hopeless")) }
	var refusals atomic.Int32
	refuseOnce := reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Class == reconciletest.Write && refusals.Add(1) == 1 {
			return reconciletest.ServerError(), nil
		}
		return send()
	})
	for name, tc := range map[string]struct {
		fail    func(context.Context) error
		timeout time.Duration
		manager []reconciletest.Option
	}{
		"an error":                            {fail: func(context.Context) error { return errors.New("failed") }},
		"a terminal error":                    {fail: terminal},
		"a terminal error and a failed write": {fail: terminal, manager: []reconciletest.Option{refuseOnce}},
		"a timeout":                           {fail: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, timeout: time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			f.options.Controller.ReconciliationTimeout = tc.timeout
			f.onReconcile = func(ctx context.Context, w *Widget) error {
				w.Status.Note = "failed"
				return tc.fail(ctx)
			}
			f.create("w")
			f.run(tc.manager...)
			f.awaitNote("w", "failed")
		})
	}
}

func TestRequiredStatusFieldAtZeroIsSent(t *testing.T) {
	f := parallelFixture(t)
	w := f.create("w")
	edited := w.DeepCopyObject().(*Widget)
	edited.Status.Note = "seen"
	if err := f.Client.Status().Patch(t.Context(), edited, client.MergeFrom(w)); !apierrors.IsInvalid(err) {
		t.Fatalf("a patch of the difference alone: got %v, want Invalid", err)
	}
	f.onReconcile = setNote("seen")
	f.run()
	f.awaitNote("w", "seen")
}

func TestClearedStatusFieldIsRemovedAndOtherEditsAreNot(t *testing.T) {
	f := parallelFixture(t)
	f.create("w")
	f.patchStatus(`{"count":1,"note":"old"}`)
	f.onReconcile = func(_ context.Context, w *Widget) error {
		w.Status.Note, w.Spec.Secret, w.Labels["shard"] = "", "edited", "edited"
		return nil
	}
	f.run()
	f.awaitNote("w", "")
	w := f.get("w")
	f.expect(differ("spec and labels", []string{"", "a"}, []string{w.Spec.Secret, w.Labels["shard"]}))
}

func TestStatusOfABuiltInKindIsStored(t *testing.T) {
	f := parallelFixture(t)
	quota := &corev1.ResourceQuota{ObjectMeta: f.meta("quota")}
	f.must(f.Client.Create(t.Context(), quota))
	m := f.runWith(func(ctx context.Context, mgr manager.Manager) error {
		return reconcile.NewLoop[corev1.ResourceQuota]("quotas", mgr, reconcile.Options{}).Run(ctx, reconcile.Handler[*corev1.ResourceQuota]{
			Reconcile: func(_ context.Context, q *corev1.ResourceQuota) (reconcile.Result, error) {
				q.Status.Used = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2000m")}
				return reconcile.Result{}, nil
			},
		})
	})
	m.Converges(t, func() error {
		f.must(f.Client.Get(t.Context(), client.ObjectKeyFromObject(quota), quota))
		return differ("used", "2", quota.Status.Used.Cpu().String())
	})
}

func TestMissingStatusSubresourceIsNamed(t *testing.T) {
	f := parallelFixture(t)
	f.must(f.Client.Create(t.Context(), &Plain{*f.widget("p")}))
	m := f.runWith(func(ctx context.Context, mgr manager.Manager) error {
		return reconcile.NewLoop[Plain]("plain", mgr, reconcile.Options{}).Run(ctx, reconcile.Handler[*Plain]{
			Reconcile: func(ctx context.Context, p *Plain) (reconcile.Result, error) {
				return reconcile.Result{}, setReady(ctx, &p.Widget)
			},
		})
	})
	f.awaitLog(m, "Plain has no status subresource: enable it")
}

// A gate holds back what a manager's watches deliver while it is locked.
type gate struct{ sync.RWMutex }

type gatedBody struct {
	io.ReadCloser
	gate *gate
}

func (b gatedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.gate.RLock()
	defer b.gate.RUnlock()
	return n, err
}

func (g *gate) intercept(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
	response, err := send()
	if err == nil && r.Class == reconciletest.Watch {
		response.Body = gatedBody{response.Body, g}
	}
	return response, err
}

func TestLaggingCacheNeverShowsLessThanTheLastWrite(t *testing.T) {
	f := parallelFixture(t)
	var lag gate
	var seen []int
	f.onFinalize = succeed
	f.onReconcile = func(_ context.Context, w *Widget) error {
		seen = append(seen, w.Status.Count)
		w.Status.Count++
		return nil
	}
	f.create("w")
	m := f.run(reconciletest.Intercept(lag.intercept), beforeWrite(1, lag.Lock))
	f.awaitCalls("reconcile w")
	defer lag.Unlock()
	m.Resync(t)
	m.Resync(t)
	f.expect(differ("counts handed out", []int{0, 1, 2}, seen))
}

func TestLaggingCacheDoesNotFinalizeTwice(t *testing.T) {
	f := parallelFixture(t)
	var lag gate
	f.onFinalize = succeed
	f.create("w", ours)
	f.delete("w")
	m := f.run(reconciletest.Intercept(lag.intercept), beforeWrite(1, lag.Lock))
	f.awaitGone("w")
	m.Resync(t)
	lag.Unlock()
	f.awaitCalls("finalize w", "deletion w")
}
