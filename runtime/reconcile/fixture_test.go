package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	ours   = "example.com/ours"
	theirs = "example.com/theirs"
)

var controlPlane = reconciletest.Options{
	AddToScheme: []func(*runtime.Scheme) error{addToScheme},
	CRDs:        []*apiextensionsv1.CustomResourceDefinition{definition("Widget"), definition("Plain")},
}

var shared = reconciletest.Shared(controlPlane)

// A fixture is a namespace, and a loop on its Widgets that notes each call of its handler.
type fixture struct {
	*reconciletest.Cluster
	t         *testing.T
	namespace string

	options    reconcile.Options
	predicates []predicate.Predicate
	// The handler always has Reconcile and Deletion. It has a finalizer if onFinalize is set.
	onReconcile func(context.Context, *Widget) error
	onFinalize  func(context.Context, *Widget) error
	onDeletion  func() error

	mu    sync.Mutex
	calls []string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	return fixtureOn(t, shared(t))
}

func fixtureOn(t *testing.T, c *reconciletest.Cluster) *fixture {
	t.Helper()
	return &fixture{Cluster: c, t: t, namespace: c.Namespace(t), onReconcile: succeed, onDeletion: func() error { return nil }}
}

func parallelFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	return newFixture(t)
}

func succeed(context.Context, *Widget) error { return nil }

func (f *fixture) handler() reconcile.Handler[*Widget] {
	h := reconcile.Handler[*Widget]{
		Reconcile: func(ctx context.Context, w *Widget) (reconcile.Result, error) {
			defer f.note("reconcile " + w.Name)
			return reconcile.Result{}, f.onReconcile(ctx, w)
		},
		Deletion: func(_ context.Context, req reconcile.Request) error {
			defer f.note("deletion " + req.Name)
			return f.onDeletion()
		},
	}
	if f.onFinalize != nil {
		h.FinalizerName = ours
		h.Finalize = func(ctx context.Context, w *Widget) error {
			defer f.note("finalize " + w.Name)
			return f.onFinalize(ctx, w)
		}
	}
	return h
}

func (f *fixture) setup(ctx context.Context, mgr manager.Manager) error {
	return reconcile.NewLoop[Widget]("widgets", mgr, f.options).Run(ctx, f.handler(), f.predicates...)
}

func (f *fixture) run(options ...reconciletest.Option) *reconciletest.Manager {
	f.t.Helper()
	return f.runWith(f.setup, options...)
}

func (f *fixture) runWith(setup reconciletest.Setup, options ...reconciletest.Option) *reconciletest.Manager {
	f.t.Helper()
	return f.Run(f.t, setup, append(options, reconciletest.InNamespaces(f.namespace))...)
}

func (f *fixture) note(call string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, call)
}

func (f *fixture) called() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

// awaitCalls waits until exactly these calls have been made since the start.
func (f *fixture) awaitCalls(want ...string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error { return differ("calls", want, f.called()) })
}

// wantCalls asserts the calls for one name, once the loop has handled all events
// so far. A marker's event follows those, and so does its pass.
func (f *fixture) wantCalls(name string, want ...string) {
	f.t.Helper()
	check := func() error { return differ("calls for "+name, want, f.callsOf(name)) }
	reconciletest.Eventually(f.t, check)
	marker := f.widget("")
	marker.GenerateName, marker.Labels = "marker-", map[string]string{"shard": "a"}
	f.must(f.Client.Create(f.t.Context(), marker))
	f.awaitCall("reconcile " + marker.Name)
	f.must(check())
}

func (f *fixture) callsOf(name string) (verbs []string) {
	for _, call := range f.called() {
		if verb, ok := strings.CutSuffix(call, " "+name); ok {
			verbs = append(verbs, verb)
		}
	}
	return verbs
}

func (f *fixture) awaitCall(call string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error {
		if calls := f.called(); !slices.Contains(calls, call) {
			return fmt.Errorf("no %q among %q", call, calls)
		}
		return nil
	})
}

func (f *fixture) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: name}
}

func (f *fixture) widget(name string) *Widget { return &Widget{ObjectMeta: f.meta(name)} }

// create makes a Widget in shard "a".
func (f *fixture) create(name string, finalizers ...string) *Widget {
	f.t.Helper()
	w := f.widget(name)
	w.Finalizers, w.Labels = finalizers, map[string]string{"shard": "a"}
	f.must(f.Client.Create(f.t.Context(), w))
	return w
}

func (f *fixture) get(name string) *Widget {
	f.t.Helper()
	w := f.widget(name)
	f.must(f.Client.Get(f.t.Context(), client.ObjectKeyFromObject(w), w))
	return w
}

// patch, delete and patchStatus, which is for the Widget "w", play another writer. They may be called from a handler.
func (f *fixture) patch(name, body string) {
	f.t.Helper()
	f.expect(f.Client.Patch(f.t.Context(), f.widget(name), mergePatch(body)))
}

func (f *fixture) patchStatus(status string) {
	f.t.Helper()
	f.expect(f.Client.Status().Patch(f.t.Context(), f.widget("w"), mergePatch(`{"status":`+status+`}`)))
}

func (f *fixture) delete(name string) {
	f.t.Helper()
	f.expect(f.Client.Delete(f.t.Context(), f.widget(name)))
}

func (f *fixture) awaitGone(name string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error { return reconciletest.Gone(f.t.Context(), f.Client, f.widget(name)) })
}

func (f *fixture) awaitFinalizers(name string, want ...string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error { return differ("finalizers", want, f.get(name).Finalizers) })
}

func (f *fixture) awaitNote(name, want string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error { return differ("note", want, f.get(name).Status.Note) })
}

func (f *fixture) awaitLog(m *reconciletest.Manager, parts ...string) {
	f.t.Helper()
	reconciletest.Eventually(f.t, func() error { return holds(m.Log(), parts...) })
}

func (f *fixture) wantNoErrorLogged(m *reconciletest.Manager) {
	f.t.Helper()
	if strings.Contains(m.Log(), `"error"=`) {
		f.t.Error("an error was logged")
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) expect(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Error(err)
	}
}

func differ[T any](what string, want, got T) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}

func holds(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in: %s", part, text)
		}
	}
	return nil
}

func mergePatch(body string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(body)) }

// beforeWrite calls f just ahead of the manager's nth write.
func beforeWrite(n int32, f func()) reconciletest.Option {
	var writes atomic.Int32
	return reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Class == reconciletest.Write && writes.Add(1) == n {
			f()
		}
		return send()
	})
}

func inShard(name string) reconciletest.Option {
	return func(_ *rest.Config, o *manager.Options) {
		o.Cache.DefaultLabelSelector = labels.SelectorFromSet(labels.Set{"shard": name})
	}
}

// first returns a func that is f the first time and succeeds after that.
func first(f func() error) func() error {
	var called atomic.Bool
	return func() error {
		if called.Swap(true) {
			return nil
		}
		return f()
	}
}

// onWidget calls f for the Widget "w" alone.
func onWidget(f func() error) func(context.Context, *Widget) error {
	return func(_ context.Context, w *Widget) error {
		if w.Name != "w" {
			return nil
		}
		return f()
	}
}
