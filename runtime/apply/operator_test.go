package apply_test

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var (
	_ reconcile.Dependents = (*apply.Applier)(nil)
	_ apply.Interface      = (*apply.Applier)(nil)
)

var (
	controlPlaneOptions = reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{addWidget},
		CRDs:        []*apiextensionsv1.CustomResourceDefinition{definition(widgetKind.Group, widgetKind.Kind)},
	}
	withoutControllers = reconciletest.Shared(controlPlaneOptions)
	withControllers    = reconciletest.Shared(running("garbagecollector", "namespace", "ttl-after-finished", "endpoint", "clusterrole-aggregation", "pvc-protection"))
)

func running(controllers ...string) reconciletest.Options {
	options := controlPlaneOptions
	options.Controllers = controllers
	return options
}

func hasControllers(t testing.TB) bool {
	_, err := exec.LookPath(filepath.Join(reconciletest.Assets(t), "kube-controller-manager"))
	return err == nil
}

// controlPlane returns the one that the tests share. It runs Kubernetes' controllers if their binary is there.
func controlPlane(t testing.TB) *reconciletest.Cluster {
	if hasControllers(t) {
		return withControllers(t)
	}
	return withoutControllers(t)
}

// needsControllers ends a test that cannot do without them, with the command that installs them.
func needsControllers(t testing.TB) { withControllers(t) }

var long = flag.Bool("long", false, "run the long form of the seeded tests")

// sized returns the size of a seeded test.
func sized(quick, thorough int) int {
	if *long {
		return thorough
	}
	return quick
}

// An operator is an applier and its loop, with one Widget as the owner, in a
// namespace of its own. A test either makes the passes itself, with apply and try,
// or leaves them to the loop with follow.
type operator struct {
	*reconciletest.Manager
	t         testing.TB
	cluster   *reconciletest.Cluster
	other     client.Client // another writer
	namespace string        // also the field manager, and a prefix for cluster-scoped names
	owner     *Widget

	user     *reconciletest.User
	options  apply.Options
	tuning   []reconciletest.Option
	applier  *apply.Applier
	passes   atomic.Int64
	mu       sync.Mutex
	handler  handler
	lastSeen apply.Result
}

// start runs an operator, after configure has had its say.
func start(t *testing.T, configure ...func(*operator)) *operator {
	t.Helper()
	t.Parallel()
	return launch(t, configure...)
}

func launch(t testing.TB, configure ...func(*operator)) *operator {
	t.Helper()
	o := newOperator(t, controlPlane(t))
	for _, fn := range configure {
		fn(o)
	}
	o.run()
	return o
}

func newOperator(t testing.TB, cluster *reconciletest.Cluster) *operator {
	t.Helper()
	o := &operator{t: t, cluster: cluster, user: cluster.User, namespace: cluster.Namespace(t)}
	o.other = client.WithFieldOwner(cluster.Client, "other")
	o.options.FieldManager = o.namespace
	o.owner = create(o, widget("owner"))
	return o
}

func intercepted(f reconciletest.Interceptor) func(*operator) {
	return func(o *operator) { o.tuning = append(o.tuning, reconciletest.Intercept(f)) }
}

func (o *operator) run() {
	o.t.Helper()
	before := o.passes.Load()
	o.Manager = o.user.Run(o.t, func(ctx context.Context, mgr manager.Manager) (err error) {
		if o.applier, err = apply.New(mgr, o.options); err != nil {
			return err
		}
		loop := reconcile.NewLoop[Widget]("widget", mgr, reconcile.Options{
			Dependents: o.applier,
			Manages:    func(obj client.Object) bool { return obj.GetName() == "owner" },
		})
		return loop.Run(ctx, reconcile.Handler[*Widget]{Reconcile: o.reconcile}, predicate.GenerationChangedPredicate{})
	}, append(o.tuning, reconciletest.InNamespaces(o.namespace))...)
	if alive(o, o.owner) {
		o.awaitPassAfter(before)
	}
}

func (o *operator) restart() {
	o.t.Helper()
	o.Stop()
	o.run()
}

func (o *operator) reconcile(ctx context.Context, owner *Widget) (reconcile.Result, error) {
	defer o.passes.Add(1)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.handler == nil {
		return reconcile.Result{}, nil
	}
	result, err := o.handler(ctx, owner)
	o.lastSeen = result
	meta.SetStatusCondition(&owner.Status.Conditions, result.Condition())
	return reconcile.Result{}, err
}

type handler = func(context.Context, *Widget) (apply.Result, error)

func (o *operator) setHandler(h handler) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handler = h
}

func (o *operator) applying(objects ...client.Object) handler {
	return func(ctx context.Context, owner *Widget) (apply.Result, error) {
		return o.applier.Apply(ctx, owner, objects...)
	}
}

// handle has the loop call handler from now on, and returns the result of its first call.
func (o *operator) handle(handler handler) apply.Result {
	o.t.Helper()
	var first atomic.Pointer[apply.Result]
	o.setHandler(func(ctx context.Context, owner *Widget) (apply.Result, error) {
		result, err := handler(ctx, owner)
		first.CompareAndSwap(nil, &result)
		return result, err
	})
	o.Resync(o.t)
	return *first.Load()
}

// follow has the loop apply objects from now on.
func (o *operator) follow(objects ...client.Object) apply.Result {
	o.t.Helper()
	return o.handle(o.applying(objects...))
}

// rests asserts that objects are up to date, and that the loop is quiet with them.
func (o *operator) rests(objects ...client.Object) {
	o.t.Helper()
	result := o.follow(objects...)
	if result.Err != nil || apply.Plan(result).Writes() {
		o.t.Fatalf("the set was not up to date:\n%s", apply.Plan(result))
	}
	o.Quiet(o.t)
	o.setHandler(nil)
}

func (o *operator) latest() apply.Result {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lastSeen
}

// try makes one pass, and asserts that Plan predicted it and wrote nothing.
// Afterwards, Requests holds those of the pass.
func (o *operator) try(objects ...client.Object) (apply.Result, error) {
	o.t.Helper()
	o.owner = get(o, o.owner)
	o.ClearRequests()
	plan, _ := o.applier.Plan(o.t.Context(), o.owner, objects...)
	if writes := o.Requests(reconciletest.Write); len(writes) > 0 {
		o.t.Fatalf("Plan wrote: %v", writes)
	}
	o.ClearRequests()
	result, err := o.applier.Apply(o.t.Context(), o.owner, objects...)
	if diff := cmp.Diff(forecast(apply.Result(plan)), forecast(result)); diff != "" {
		o.t.Fatalf("Apply did not do as planned (-plan +pass):\n%s\nplan: %v\npass: %v", diff, plan.Err, err)
	}
	return result, err
}

func forecast(result apply.Result) []string {
	lines := []string{result.Condition().Reason}
	for _, outcome := range result.Objects {
		lines = append(lines, fmt.Sprint(outcome.Action, " ", outcome.ID, " ", outcome.Health))
		for _, change := range outcome.Changes {
			if outcome.Action == apply.Updated { // A new object has server-assigned values that no plan can know.
				lines = append(lines, fmt.Sprint("    ", change))
			}
		}
	}
	return lines
}

// apply is try for a pass that must succeed.
func (o *operator) apply(objects ...client.Object) apply.Result {
	o.t.Helper()
	result, err := o.try(objects...)
	must(o.t, err)
	return result
}

// unplanned makes one pass and no plan.
func (o *operator) unplanned(objects ...client.Object) (apply.Result, error) {
	o.t.Helper()
	o.owner = get(o, o.owner)
	o.ClearRequests()
	return o.applier.Apply(o.t.Context(), o.owner, objects...)
}

// wakes asserts that what act does wakes the owner.
func (o *operator) wakes(act func()) {
	o.t.Helper()
	before := o.passes.Load()
	act()
	o.awaitPassAfter(before)
}

func (o *operator) awaitPassAfter(passes int64) {
	o.t.Helper()
	o.eventually("the owner is woken", func() bool { return o.passes.Load() > passes })
}

func (o *operator) awaitReady() {
	o.t.Helper()
	o.eventually("the owner is ready", func() bool { return o.latest().Condition().Status == "True" })
}

func (o *operator) eventually(what string, holds func() bool) {
	o.t.Helper()
	reconciletest.Eventually(o.t, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("waiting until %s; the loop's last pass:\n%s", what, apply.Plan(o.latest()))
	})
}

// catchUp waits until the applier's watch holds obj as the server does.
func (o *operator) catchUp(obj client.Object) {
	o.t.Helper()
	o.eventually("the watch catches up", func() bool {
		live, cached := o.blank(obj), o.blank(obj)
		key := client.ObjectKeyFromObject(live)
		must(o.t, client.IgnoreNotFound(o.other.Get(o.t.Context(), key, live)))
		must(o.t, client.IgnoreNotFound(o.applier.Get(o.t.Context(), key, cached)))
		return live.GetResourceVersion() == cached.GetResourceVersion()
	})
}

// patch is another writer's strategic or, for a custom kind, plain merge patch.
func (o *operator) patch(obj client.Object, patch string) {
	o.t.Helper()
	err := o.other.Patch(o.t.Context(), o.blank(obj), client.RawPatch(types.StrategicMergePatchType, []byte(patch)))
	if apierrors.IsUnsupportedMediaType(err) {
		err = o.other.Patch(o.t.Context(), o.blank(obj), client.RawPatch(types.MergePatchType, []byte(patch)))
	}
	must(o.t, err)
	o.catchUp(obj)
}

func (o *operator) delete(obj client.Object, options ...client.DeleteOption) {
	o.t.Helper()
	switch obj.(type) {
	case *Widget, *corev1.Namespace: // What they hold goes only by a controller.
		needsControllers(o.t)
	}
	must(o.t, o.other.Delete(o.t.Context(), o.blank(obj), options...))
}

func (o *operator) awaitGone(objects ...client.Object) {
	o.t.Helper()
	for _, obj := range objects {
		reconciletest.Eventually(o.t, func() error { return reconciletest.Gone(o.t.Context(), o.other, o.blank(obj)) })
	}
}

// requests returns the paths of those sent with method, apart from dry runs and Events.
func (o *operator) requests(method string) []string {
	var paths []string
	for _, r := range o.Requests(reconciletest.Read, reconciletest.Write) {
		if r.Method == method {
			paths = append(paths, r.Path[strings.LastIndex(r.Path[:strings.LastIndex(r.Path, "/")], "/")+1:])
		}
	}
	return paths
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one that mentions %q", words)
	}
	contains(t, err.Error(), words...)
}

func contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in:\n%s", word, text)
		}
	}
}

// did asserts the outcomes other than Unchanged, each as "Action Kind name", in order.
func did(t testing.TB, result apply.Result, want ...string) {
	t.Helper()
	var got []string
	for _, outcome := range result.Objects {
		got = append(got, fmt.Sprint(outcome.Action, " ", outcome.ID.Kind, " ", outcome.ID.Name))
	}
	equal(t, "outcomes", slices.DeleteFunc(got, func(line string) bool { return strings.HasPrefix(line, "Unchanged") }), want)
}
