package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func idle[T client.Object](context.Context, T) (reconcile.Result, error) {
	return reconcile.Result{}, nil
}

func noLoop(context.Context, manager.Manager) error { return nil }

func TestSetUpMistakesNameTheCauseAndTheFix(t *testing.T) {
	f := parallelFixture(t)
	ctx, m := t.Context(), f.run()
	with := func(options reconcile.Options) error {
		return reconcile.NewLoop[Widget]("test", m, options).Run(ctx, f.handler())
	}
	finalizer := func(name string, previous ...string) error {
		return reconcile.NewLoop[Widget]("test", m, reconcile.Options{Dependents: &dependents{}, PreviousFinalizers: previous}).
			Run(ctx, reconcile.Handler[*Widget]{Reconcile: idle[*Widget], FinalizerName: name, Finalize: succeed})
	}
	refers := func(reference reconcile.Reference) error {
		return with(reconcile.Options{References: []reconcile.Reference{reference}})
	}
	for name, tc := range map[string]struct {
		err  error
		want []string
	}{
		"not in the scheme": {
			reconcile.NewLoop[Stranger]("test", m, reconcile.Options{Optional: true}).Run(ctx, reconcile.Handler[*Stranger]{Reconcile: idle[*Stranger]}),
			[]string{`loop "test"`, "Stranger is not in the cluster's scheme", "AddToScheme"},
		},
		"not served": {
			reconcile.NewLoop[Absent]("test", m, reconcile.Options{}).Run(ctx, reconcile.Handler[*Absent]{Reconcile: idle[*Absent]}),
			[]string{"does not serve example.com/v1 Absent", "install its CustomResourceDefinition, or set Options.Optional"},
		},
		"no reconciler":                      {reconcile.NewLoop[Widget]("test", m, reconcile.Options{}).Run(ctx, reconcile.Handler[*Widget]{}), []string{"reconciler is nil"}},
		"no manager":                         {reconcile.NewLoop[Widget]("test", nil, reconcile.Options{}).Run(ctx, f.handler()), []string{"manager is nil"}},
		"no name":                            {reconcile.NewLoop[Widget]("", m, reconcile.Options{}).Run(ctx, f.handler()), []string{"must specify Name"}},
		"name in use":                        {f.setup(ctx, m), []string{`loop "widgets"`, "choose another name"}},
		"nil source":                         {with(reconcile.Options{Sources: []source.Source{nil}}), []string{"Options.Sources"}},
		"empty finalizer":                    {finalizer(""), []string{`finalizer name "" is invalid`, "example.com/cleanup"}},
		"finalizer of the garbage collector": {finalizer("orphan"), []string{`"orphan" is the garbage collector's`}},
		"previous finalizer in use":          {finalizer(ours, ours), []string{"still in use", "Options.PreviousFinalizers"}},
		"previous finalizer of dependents":   {finalizer(ours, dependentsFinalizer), []string{"taken by Options.Dependents"}},
		"empty previous finalizer":           {finalizer(ours, ""), []string{`"" is invalid`}},
		"finalizer with a space":             {finalizer("example.com/clean up"), []string{`"example.com/clean up" is invalid`}},
		"finalizer too long":                 {finalizer("example.com/" + strings.Repeat("x", 64)), []string{"is invalid", "63"}},
		"finalizer of dependents":            {finalizer(dependentsFinalizer), []string{"taken by Options.Dependents"}},
		"reference of another kind": {
			refers(reconcile.RefersTo(&corev1.Secret{}, func(*Plain) []client.ObjectKey { return nil })),
			[]string{"Options.References", "func(*reconcile_test.Widget)"},
		},
		"reference to a missing kind": {refers(reconcile.RefersTo(&Absent{}, secretOf)), []string{"Options.References", "does not serve"}},
	} {
		if err := holds(fmt.Sprint(tc.err), tc.want...); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	f.expect(with(reconcile.Options{})) // No failure kept the name.
}

func TestMissingRightsStopTheManagerAndNameTheKind(t *testing.T) {
	f := parallelFixture(t)
	mgr, err := manager.New(f.AddUser(t, "nobody").Config, manager.Options{
		Scheme:     f.Client.Scheme(),
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{CacheSyncTimeout: 3 * time.Second}, // It also limits the start of each source, which takes a request.
	})
	f.must(err)
	f.must(f.setup(t.Context(), mgr))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	f.expect(holds(fmt.Sprint(mgr.Start(ctx)), "widgets", "sync"))
}

func (f *fixture) runOnLate(user *reconciletest.User, names ...string) *reconciletest.Manager {
	return user.Run(f.t, func(ctx context.Context, mgr manager.Manager) error {
		for _, name := range names {
			err := reconcile.NewLoop[Late](name, mgr, reconcile.Options{Optional: true}).Run(ctx, reconcile.Handler[*Late]{
				Reconcile: func(_ context.Context, l *Late) (reconcile.Result, error) {
					f.note(name + " " + l.Name)
					return reconcile.Result{}, nil
				},
			})
			if err != nil {
				return err
			}
		}
		return f.setup(ctx, mgr)
	}, reconciletest.InNamespaces(f.namespace))
}

func TestOptionalLoopFollowsItsDefinition(t *testing.T) {
	f := parallelFixture(t)
	m := f.runOnLate(f.User, "one", "two")
	f.wantCalls("none") // The loop beside them works meanwhile.
	for round, name := range []string{"first", "second"} {
		crd := definition("Late")
		f.must(f.Client.Create(t.Context(), crd))
		reconciletest.Eventually(t, func() error { return f.Client.Create(t.Context(), &Late{*f.widget(name)}) })
		f.awaitCall("one " + name)
		f.awaitCall("two " + name)

		f.must(f.Client.Delete(t.Context(), crd))
		reconciletest.Eventually(t, func() error {
			return differ("removals noticed", 2*(round+1), strings.Count(m.Log(), "The optional kind is gone"))
		})
		reconciletest.Eventually(t, func() error { return reconciletest.Gone(t.Context(), f.Client, crd) })
	}
	f.wantCalls("none")
}

func TestReadOfAMissingKindIsQuietAndWakesWhenTheKindArrives(t *testing.T) {
	f := parallelFixture(t)
	crd := definition("Gadget")
	crd.Name, crd.Spec.Group = "gadgets."+f.namespace+".example.com", f.namespace+".example.com"
	gadget := func() *unstructured.Unstructured {
		obj := f.untyped("g")
		obj.SetAPIVersion(crd.Spec.Group + "/v1")
		obj.SetKind("Gadget")
		return obj
	}
	f.onReconcile = func(ctx context.Context, w *Widget) error {
		err := reconcile.Read(ctx, client.ObjectKey{Name: "g"}, gadget())
		if w.Status.Note = "found"; meta.IsNoMatchError(err) {
			w.Status.Note, err = "no such kind", nil
		} else if err != nil {
			w.Status.Note = "no such object"
		}
		return client.IgnoreNotFound(err)
	}
	f.create("w")
	m := f.run()
	f.awaitNote("w", "no such kind")
	m.Quiet(t)
	f.must(f.Client.Create(t.Context(), crd))
	f.awaitNote("w", "no such object")
	f.must(f.Client.Create(t.Context(), gadget()))
	f.awaitNote("w", "found")
}

func TestOptionalLoopNamesTheRightThatItLacks(t *testing.T) {
	f := parallelFixture(t)
	m := f.AddUser(t, "nobody").Run(t, func(ctx context.Context, mgr manager.Manager) error {
		return reconcile.NewLoop[Absent]("absent", mgr, reconcile.Options{Optional: true}).Run(ctx, reconcile.Handler[*Absent]{Reconcile: idle[*Absent]})
	})
	f.awaitLog(m, "cannot list resource", "customresourcedefinitions")
}

func secretOf(w *Widget) []client.ObjectKey { return []client.ObjectKey{{Name: w.Spec.Secret}} }

func TestReferencedObjectWakesThoseThatNameIt(t *testing.T) {
	f := parallelFixture(t)
	f.options.References = []reconcile.Reference{reconcile.RefersTo(&corev1.Secret{}, secretOf)}
	for name, secret := range map[string]string{"w": "one", "other": "two"} {
		f.create(name)
		f.patch(name, `{"spec":{"secret":"`+secret+`"}}`)
	}
	f.run(func(c *rest.Config, _ *manager.Options) { c.Wrap(f.refuseWholeSecrets) })
	one, two := &corev1.Secret{ObjectMeta: f.meta("one")}, &corev1.Secret{ObjectMeta: f.meta("two")}
	passes := func(w, other int) {
		t.Helper()
		want := slices.Concat(slices.Repeat([]string{"reconcile other"}, other), slices.Repeat([]string{"reconcile w"}, w))
		reconciletest.Eventually(t, func() error { return differ("calls", want, slices.Sorted(slices.Values(f.called()))) })
	}
	passes(1, 1)
	f.must(f.Client.Create(t.Context(), one))
	passes(2, 1)
	f.must(f.Client.Patch(t.Context(), one, mergePatch(`{"stringData":{"password":"new"}}`)))
	passes(3, 1)
	f.patch("w", `{"spec":{"secret":"three"}}`)
	passes(4, 1)
	f.must(f.Client.Delete(t.Context(), one))
	f.must(f.Client.Create(t.Context(), two))
	passes(4, 2)
	f.must(f.Client.Delete(t.Context(), two))
	passes(4, 3)
}

func TestReferenceWakesOnlyOnceTheCacheHasTheChange(t *testing.T) {
	f := parallelFixture(t)
	f.options.References = []reconcile.Reference{reconcile.RefersTo(&corev1.Secret{}, secretOf)}
	m := f.runWith(noLoop, func(_ *rest.Config, options *manager.Options) {
		options.Cache.DefaultTransform = func(obj any) (any, error) {
			if _, isMetadata := obj.(*metav1.PartialObjectMetadata); isMetadata {
				time.Sleep(300 * time.Millisecond) // The cache lags any other watch.
			}
			return obj, nil
		}
	})
	f.onReconcile = func(ctx context.Context, w *Widget) error {
		cached := metadataOfSecret()
		err := m.GetCache().Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: w.Spec.Secret}, cached)
		f.note("found " + cached.GetResourceVersion())
		return client.IgnoreNotFound(err)
	}
	f.create("w")
	f.patch("w", `{"spec":{"secret":"one"}}`)
	f.must(f.setup(t.Context(), m))
	f.awaitCall("found ")

	secret := &corev1.Secret{ObjectMeta: f.meta("one")}
	f.must(f.Client.Create(t.Context(), secret))
	f.awaitCall("found " + secret.ResourceVersion)
	f.must(f.Client.Patch(t.Context(), secret, mergePatch(`{"stringData":{"password":"new"}}`)))
	f.awaitCall("found " + secret.ResourceVersion)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (f *fixture) refuseWholeSecrets(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if strings.Contains(r.URL.Path, "/secrets") {
			f.expect(holds(r.Header.Get("Accept"), "as=PartialObjectMetadata"))
		}
		return next.RoundTrip(r)
	})
}

type (
	basic interface {
		Reconcile(context.Context, *Widget) (reconcile.Result, error)
	}
	withDeletion interface {
		Deleted(context.Context, reconcile.Request) error
	}
	withFinalize interface {
		Name() string
		Finalize(context.Context, *Widget) error
	}
	minimal  struct{}
	complete struct{ minimal }
)

func (minimal) Reconcile(context.Context, *Widget) (reconcile.Result, error) {
	return reconcile.Result{}, errors.New("reconciled")
}
func (complete) Deleted(context.Context, reconcile.Request) error { return errors.New("deleted") }
func (complete) Name() string                                     { return ours }
func (complete) Finalize(context.Context, *Widget) error          { return errors.New("finalized") }

func TestBindFindsTheOptionalInterfaces(t *testing.T) {
	bind := func(rec basic) reconcile.Handler[*Widget] {
		return reconcile.Bind(rec, basic.Reconcile, withDeletion.Deleted, withFinalize.Name, withFinalize.Finalize)
	}
	if bind(nil).Reconcile != nil {
		t.Error("a nil reconciler was bound")
	}
	if h := bind(minimal{}); h.Reconcile == nil || h.Deletion != nil || h.Finalize != nil || h.FinalizerName != "" {
		t.Errorf("got %+v, want Reconcile alone", h)
	}
	h := bind(complete{})
	_, err := h.Reconcile(t.Context(), nil)
	got := fmt.Sprintln(err, h.Deletion(t.Context(), reconcile.Request{}), h.FinalizerName, h.Finalize(t.Context(), nil))
	if err := differ("results", "reconciled deleted example.com/ours finalized\n", got); err != nil {
		t.Error(err)
	}
}

type (
	byPointer      struct{ minimal }
	wrongSignature struct{ minimal }
	nameless       struct{ minimal }
	wrongDeletion  struct{ minimal }
)

func (byPointer) Name() string                               { return ours }
func (*byPointer) Finalize(context.Context, *Widget) error   { return nil }
func (wrongSignature) Name() string                          { return ours }
func (wrongSignature) Finalize(*Widget) error                { return nil }
func (nameless) Finalize(context.Context, *Widget) error     { return nil }
func (wrongDeletion) Deleted(context.Context, *Widget) error { return nil }

func TestOptionalMethodThatIsWrittenWronglyIsNamed(t *testing.T) {
	f := parallelFixture(t)
	m := f.runWith(noLoop)
	for want, rec := range map[string]basic{
		"its method Finalize has a pointer receiver":                byPointer{},
		"its method Finalize is func(*reconcile_test.Widget) error": wrongSignature{},
		"it lacks the method Name":                                  nameless{},
		"its method Deleted is":                                     wrongDeletion{},
		"<nil>":                                                     &byPointer{},
	} {
		handler := reconcile.Bind(rec, basic.Reconcile, withDeletion.Deleted, withFinalize.Name, withFinalize.Finalize)
		f.expect(holds(fmt.Sprint(reconcile.NewLoop[Widget](want, m, reconcile.Options{}).Run(t.Context(), handler)), want))
	}
}

func TestOrNoopStandsInOnlyForNil(t *testing.T) {
	var absent func(*Widget) (reconcile.Result, error)
	if result, err := reconcile.OrNoop(absent)(nil); !result.IsZero() || err != nil {
		t.Errorf("got %v, %v, want zero values", result, err)
	}
	if got := reconcile.OrNoop(strings.ToUpper)("a"); got != "A" {
		t.Errorf("got %q, want the given func's result", got)
	}
}
