package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const dependentsFinalizer = "example.com/dependents"

// dependents lets a test play the applier.
type dependents struct {
	teardown func() (bool, error)
	started  chan func(reconcile.Request)
	ended    chan struct{}
}

func (f *fixture) withDependents(teardown func() (bool, error)) *dependents {
	d := &dependents{started: make(chan func(reconcile.Request), 1), ended: make(chan struct{}), teardown: func() (bool, error) {
		defer f.note("teardown w")
		return teardown()
	}}
	f.options.Dependents = d
	return d
}

func (*dependents) FinalizerName() string { return dependentsFinalizer }

func (d *dependents) Teardown(context.Context, client.Object) (bool, error) { return d.teardown() }

func (d *dependents) Source(owner schema.GroupKind) source.Source {
	return source.Func(func(ctx context.Context, q workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		log.FromContext(ctx).Info("Watching dependents", "owner", owner.String())
		context.AfterFunc(ctx, func() { close(d.ended) })
		d.started <- q.Add
		return nil
	})
}

func request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// record patches the owner as the applier does.
func (f *fixture) record(ctx context.Context, w *Widget, metadata string) error {
	answer := f.widget(w.Name)
	body := fmt.Sprintf(`{"metadata":{"resourceVersion":%q,%s}}`, w.ResourceVersion, metadata)
	if err := f.Client.Patch(ctx, answer, mergePatch(body)); err != nil {
		return err
	}
	pass.From(ctx).Loop.Wrote(pass.Write{UID: w.UID, From: w.ResourceVersion, To: answer.ResourceVersion})
	w.ResourceVersion, w.Annotations, w.Finalizers = answer.ResourceVersion, answer.Annotations, answer.Finalizers
	return nil
}

func TestTeardownFollowsTheFinalizerAndWaitsToBeWoken(t *testing.T) {
	f := parallelFixture(t)
	var done atomic.Bool
	fail := first(func() error { return errors.New("broken") })
	d := f.withDependents(func() (bool, error) { return done.Load(), fail() })
	f.options.Controller.RateLimiter = stepLimiter(1)
	f.onFinalize = succeed
	f.create("w", dependentsFinalizer, ours)
	f.delete("w")
	m := f.run()
	wake := <-d.started
	f.awaitLog(m, "tearing down dependents: broken", `"Watching dependents" "controller"="widgets" "owner"="Widget.example.com"`)
	f.wantCalls("w", "finalize", "teardown", "teardown")
	f.awaitFinalizers("w", dependentsFinalizer)

	done.Store(true)
	wake(request(f.namespace, "w"))
	f.awaitGone("w")
	m.Stop()
	<-d.ended
}

func TestOwnerWithDependentsPassesEveryPredicateWhenDeleted(t *testing.T) {
	f := parallelFixture(t)
	f.withDependents(func() (bool, error) { return true, nil })
	f.predicates = []predicate.Predicate{predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}}
	f.create("w", dependentsFinalizer)
	f.run()
	f.awaitCalls("reconcile w")
	f.delete("w")
	f.awaitCalls("reconcile w", "teardown w", "deletion w")
}

func TestAppliersWriteToTheOwnerCountsAsTheLoops(t *testing.T) {
	f := parallelFixture(t)
	f.onReconcile = func(ctx context.Context, w *Widget) error {
		if w.Name != "w" {
			return nil
		}
		w.Status.Note = "seen"
		return f.record(ctx, w, `"annotations":{"record":"kinds"}`)
	}
	m := f.run()
	f.create("w")
	f.awaitNote("w", "seen")
	f.wantCalls("w", "reconcile")
	f.expect(differ("writes, with no conflict among them", 1, len(m.Requests(reconciletest.Write))))
}

func TestFinalizerThatTheApplierRemovedIsNotPutBack(t *testing.T) {
	f := parallelFixture(t)
	f.onFinalize = func(ctx context.Context, w *Widget) error {
		return f.record(ctx, w, `"finalizers":["`+ours+`","`+theirs+`"]`)
	}
	f.create("w", dependentsFinalizer, ours, theirs)
	f.delete("w")
	m := f.run()
	f.awaitFinalizers("w", theirs)
	f.wantNoErrorLogged(m)
}

func TestAnotherWritersChangeDuringAPassStillWakes(t *testing.T) {
	f := parallelFixture(t)
	f.onReconcile = func(_ context.Context, w *Widget) error {
		w.Status.Note = "secret is " + w.Spec.Secret
		return nil
	}
	f.create("w")
	f.run(beforeWrite(1, func() { f.patch("w", `{"spec":{"secret":"new"}}`) }))
	f.awaitNote("w", "secret is new")
}

func TestWakeUpForAnOwnerOutsideTheCacheCostsNothing(t *testing.T) {
	f := parallelFixture(t)
	d := f.withDependents(nil)
	f.create("w")
	f.patch("w", `{"metadata":{"labels":{"shard":"b"}}}`)
	m := f.run(inShard("a"))
	wake := <-d.started
	m.Resync(t)
	m.ClearRequests()
	wake(request(f.namespace, "w"))
	wake(request(f.namespace, "never-existed"))
	wake(request("unwatched", "w"))
	f.wantCalls("w")
	f.wantCalls("never-existed")
	f.expect(differ("requests", nil, m.Requests(reconciletest.Read, reconciletest.Write)))
	f.wantNoErrorLogged(m)
}
