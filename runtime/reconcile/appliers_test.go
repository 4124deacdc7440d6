package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// An applier registers with the loop that starts its Source, as a real one does, and notes its calls.
type applier struct {
	f    *fixture
	name string
	// unfinished keeps Teardown from being done.
	unfinished atomic.Bool
}

func (a *applier) FinalizerName() string { return a.name + ".example.com/dependents" }

func (a *applier) Teardown(_ context.Context, owner client.Object) (bool, error) {
	a.f.note(a.name + "-teardown " + owner.GetName())
	return !a.unfinished.Load(), nil
}

func (a *applier) Source(schema.GroupKind) source.Source {
	return source.Func(func(ctx context.Context, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		pass.From(ctx).Registry.Register(pass.Applier{
			Finalizers: []string{a.FinalizerName(), "old-" + a.FinalizerName()},
			Teardown:   a.Teardown,
			Forget:     func(owner client.ObjectKey) { a.f.note(a.name + "-forget " + owner.Name) },
		})
		return nil
	})
}

func TestEveryApplierThatALoopStartsIsTornDownAndToldToForget(t *testing.T) {
	f := parallelFixture(t)
	one, two := &applier{f: f, name: "one"}, &applier{f: f, name: "two"}
	one.unfinished.Store(true)
	f.options.Dependents, f.options.Sources = one, []source.Source{two.Source(schema.GroupKind{})}
	f.predicates = []predicate.Predicate{predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() != "w" })}
	f.create("w", "old-"+one.FinalizerName(), two.FinalizerName(), "old-"+two.FinalizerName())
	f.delete("w")
	m := f.run()
	f.awaitFinalizers("w", "old-"+one.FinalizerName())
	one.unfinished.Store(false)
	m.Resync(t)
	f.wantCalls("w", "one-teardown", "two-teardown", "one-teardown", "one-forget", "two-forget")
}

func TestLossOfAFinalizerOrRecordAndAPausePassEveryPredicate(t *testing.T) {
	const record, others = "one.example.com/set", "two.example.com/set"
	for name, tc := range map[string]struct {
		metadata string
		wakes    bool
	}{
		"the handler's finalizer": {`"finalizers":["one.example.com/dependents","` + theirs + `"]`, true},
		"the applier's finalizer": {`"finalizers":["` + ours + `","` + theirs + `"]`, true},
		"the record":              {`"annotations":{"` + record + `":null}`, true},
		"a pause":                 {`"annotations":{"reconciler-gen.dev/paused":"true"}`, true},
		"another's finalizer":     {`"finalizers":["` + ours + `","one.example.com/dependents"]`, false},
		"another's record":        {`"annotations":{"` + others + `":null}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			f.options.Dependents, f.onFinalize = &applier{f: f, name: "one"}, succeed
			f.predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
			f.create("w", ours, "one.example.com/dependents", theirs)
			f.patch("w", `{"metadata":{"annotations":{"`+record+`":"{}","`+others+`":"{}"}}}`)
			f.run()
			f.awaitCalls("reconcile w")
			f.patch("w", `{"metadata":{`+tc.metadata+`}}`)
			if tc.wakes {
				f.wantCalls("w", "reconcile", "reconcile")
			} else {
				f.wantCalls("w", "reconcile")
			}
			f.expect(holds(fmt.Sprint(f.get("w").Finalizers), ours))
		})
	}
}

// A claimant is a loop that claims one set in each pass.
type claimant struct {
	name, manager, set string
	options            reconcile.Options
	predicates         []predicate.Predicate
	// before, if set, may end a pass before it claims.
	before func() error

	mu     sync.Mutex
	latest *pass.Sharing
}

func (c *claimant) run(ctx context.Context, f *fixture, mgr manager.Manager) error {
	a := &applier{f: f, name: c.manager}
	c.options.Sources = []source.Source{a.Source(schema.GroupKind{})}
	return reconcile.NewLoop[Widget](c.name, mgr, c.options).Run(ctx, reconcile.Handler[*Widget]{
		Reconcile: func(ctx context.Context, _ *Widget) (reconcile.Result, error) {
			if c.before != nil {
				if err := c.before(); err != nil {
					return reconcile.Result{}, err
				}
			}
			claim := pass.From(ctx).Loop.Applies(a.FinalizerName(), c.set)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.latest = &claim
			return reconcile.Result{}, nil
		},
	}, c.predicates...)
}

func (c *claimant) await(t *testing.T, want pass.Sharing) {
	t.Helper()
	reconciletest.Eventually(t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		return differ("the claim of "+c.name, &want, c.latest)
	})
}

func TestClaimIsPendingUntilTheOtherLoopHasApplied(t *testing.T) {
	for set, want := range map[string]string{"same": "second", "another": ""} {
		t.Run(set+" set", func(t *testing.T) {
			f := parallelFixture(t)
			var mended atomic.Bool
			first := &claimant{name: "first", manager: "m", set: "same"}
			second := &claimant{name: "second", manager: "m", set: set, before: func() error {
				if !mended.Load() {
					return errors.New("broken")
				}
				return nil
			}}
			f.create("w")
			m := f.runWith(func(ctx context.Context, mgr manager.Manager) error {
				return errors.Join(first.run(ctx, f, mgr), second.run(ctx, f, mgr))
			})
			f.awaitLog(m, "broken")
			first.await(t, pass.Sharing{Pending: true})
			mended.Store(true)
			first.await(t, pass.Sharing{SharedWith: want})
		})
	}
}

func TestClaimIgnoresALoopThatCannotApplyTheSet(t *testing.T) {
	never := func(client.Object) bool { return false }
	broken := func() error { return errors.New("broken") }
	for name, other := range map[string]*claimant{
		"it has another field manager":     {manager: "other"},
		"it does not manage the object":    {manager: "m", options: reconcile.Options{Manages: never}},
		"its predicates reject the object": {manager: "m", predicates: []predicate.Predicate{predicate.NewPredicateFuncs(never)}},
		"it ends":                          {manager: "m", before: broken},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			first := &claimant{name: "first", manager: "m"}
			other.name = "other"
			life, end := context.WithCancel(t.Context())
			defer end()
			f.create("w")
			f.runWith(func(ctx context.Context, mgr manager.Manager) error {
				return errors.Join(first.run(ctx, f, mgr), other.run(life, f, mgr))
			})
			if other.before != nil {
				first.await(t, pass.Sharing{Pending: true})
				end()
			}
			first.await(t, pass.Sharing{})
		})
	}
}
