package apply_test

import (
	"context"
	"net/http"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestNothingIsDestroyedOnBehalfOfAnOutdatedOwner(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*operator){
		"it moves to another shard": func(o *operator) { o.patch(o.owner, `{"metadata":{"labels":{"shard":"b"}}}`) },
		"its spec changes":          func(o *operator) { o.patch(o.owner, `{"spec":{"size":2}}`) },
		"it is made again": func(o *operator) {
			update(o, o.owner, func(w *Widget) { w.Finalizers = nil })
			o.deleteOwnerOrphaning()
			o.awaitGone(o.owner)
			create(o, widget("owner"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			old := []client.Object{frozen(secret("frozen", "k", "old")), apply.Keep(configMap("always"))}
			o.apply(old...)
			outdated := get(o, o.owner)
			move(o)

			otherShard, err := apply.New(o, o.options)
			must(t, err)
			newer := []client.Object{apply.CreateOnly(secret("password", "k", "v")), apply.Keep(configMap("kept"))}
			_, err = otherShard.Apply(t.Context(), get(o, o.owner), append(newer, old...)...)
			must(t, err)
			o.catchUp(newer[0])
			o.catchUp(newer[1])

			o.ClearRequests()
			for range 2 {
				for _, set := range [][]client.Object{old, append(newer, old[1], frozen(secret("frozen", "k", "other")))} {
					_, err = o.applier.Apply(t.Context(), outdated, set...)
					mentions(t, err, "owner")
				}
				_, err = o.applier.Delete(t.Context(), outdated)
				mentions(t, err, "owner")
			}
			equal(t, "deletes", o.requests(http.MethodDelete), nil)
			equal(t, "the kept object is a member", get(o, newer[1]).GetLabels()["reconciler-gen.dev/set"] != "", true)
		})
	}
}

func TestOwnersNewStatusDoesNotHoldUpPruning(t *testing.T) {
	o := start(t)
	o.apply(configMap("a"), configMap("b"))
	read := get(o, o.owner)
	o.setStatus(o.owner, `{"status":{"note":"busy"}}`)
	result, err := o.applier.Apply(t.Context(), read, configMap("a"))
	must(t, err)
	did(t, result, "Deleted ConfigMap b")
}

func TestOrphaningACopyOfAnOwnerLeavesItsDistantChildren(t *testing.T) {
	t.Parallel()
	for name, seen := range map[string]bool{"that the operator has seen": true, "that it has never seen": false} {
		t.Run(name, func(t *testing.T) {
			o := start(t, stripManagedFields)
			set := distant(o)
			must(t, o.follow(set...).Err)
			o.Stop()
			saved := get(o, o.owner)
			update(o, o.owner, func(w *Widget) { w.Finalizers = nil })
			o.delete(o.owner)
			o.owner = create(o, edited(widget("owner"), func(w *Widget) { w.Annotations, w.Finalizers = saved.Annotations, saved.Finalizers }))
			if seen {
				o.run()
				o.Quiet(t)
				o.Stop()
			}

			o.deleteOwnerOrphaning()
			o.eventually("the collector has taken its finalizer off", func() bool { return len(get(o, o.owner).Finalizers) == 1 })
			o.run()
			o.awaitGone(o.owner)
			o.released(set...)
		})
	}
}

func TestCopyOfAnOwnerIsTornDownBehindACacheThatStripsManagedFields(t *testing.T) {
	o := start(t, stripManagedFields, func(o *operator) {
		o.owner.Finalizers = []string{o.namespace + ".reconciler-gen.dev/dependents"}
		must(t, o.other.Update(t.Context(), o.owner))
	})
	set := distant(o)
	must(t, o.follow(set...).Err)
	o.delete(o.owner)
	o.awaitGone(append(set, o.owner)...)
}

func TestReplacedOwnerGetsItsFinalizerAndRecordBack(t *testing.T) {
	o := start(t)
	must(t, o.follow(clusterRole(o.namespace)).Err)
	o.Quiet(t)
	before := get(o, o.owner)
	update(o, o.owner, func(w *Widget) { w.Annotations, w.Finalizers = nil, nil })
	o.eventually("they are restored", func() bool { return len(get(o, o.owner).Finalizers) == 1 })
	equal(t, "the record", get(o, o.owner).Annotations, before.Annotations)
}

func TestErasedRecordDoesNotRunAFinishedMigrationAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		value string
		want  []string
	}{
		"the objects behind it are up to date": {"1", nil},
		"one of them is not":                   {"2", []string{"Created Job migrate", "Waiting ConfigMap c"}},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			hook := apply.HookDelete(migration("m:1"), apply.HookSucceeded)
			o.apply(hook, configMap("c", "k", "1"))
			o.complete(hook)
			o.apply(hook, configMap("c", "k", "1"))
			o.Stop()
			update(o, o.owner, func(w *Widget) { w.Annotations = nil })
			o.run()
			did(t, o.apply(hook, configMap("c", "k", test.value)), test.want...)
			o.rests(hook, configMap("c", "k", test.value))
		})
	}
}

// runLoop adds a loop for Widgets that applies set.
func runLoop(ctx context.Context, mgr manager.Manager, name string, applier *apply.Applier, options reconcile.Options, set ...client.Object) error {
	return reconcile.NewLoop[Widget](name, mgr, options).Run(ctx, reconcile.Handler[*Widget]{
		Reconcile: func(ctx context.Context, owner *Widget) (reconcile.Result, error) {
			_, err := applier.Apply(ctx, owner, set...)
			return reconcile.Result{}, err
		},
	})
}

func TestTwoLoopsThatApplyOneSetPruneNothing(t *testing.T) {
	t.Parallel()
	for name, shared := range map[string]bool{"through one applier": true, "through two of one field manager": false} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.apply(configMap("first"), configMap("second"))
			o.Stop()
			o.Manager = o.user.Run(t, func(ctx context.Context, mgr manager.Manager) (err error) {
				var applier *apply.Applier
				for _, name := range []string{"first", "second"} {
					if applier == nil || !shared {
						applier, err = apply.New(mgr, o.options)
						must(t, err)
					}
					must(t, runLoop(ctx, mgr, name, applier, reconcile.Options{Dependents: applier}, configMap(name)))
				}
				return nil
			}, reconciletest.InNamespaces(o.namespace))
			o.awaitEvent("applies the same set")
			o.Resync(t)
			equal(t, "deletes", o.requests(http.MethodDelete), nil)
		})
	}
}

func TestSecondApplierInSourcesIsTornDown(t *testing.T) {
	t.Parallel()
	o := newOperator(t, controlPlane(t))
	o.Manager = o.user.Run(t, func(ctx context.Context, mgr manager.Manager) error {
		first, err := apply.New(mgr, apply.Options{FieldManager: "first"})
		must(t, err)
		second, err := apply.New(mgr, o.options)
		must(t, err)
		wrapped := source.Func(second.Source(widgetKind.GroupKind()).Start)
		return runLoop(ctx, mgr, "widget", second, reconcile.Options{Dependents: first, Sources: []source.Source{wrapped}}, clusterRole(o.namespace))
	}, reconciletest.InNamespaces(o.namespace))
	o.eventually("the set is applied", func() bool { return exists(o, clusterRole(o.namespace)) })
	o.delete(o.owner)
	o.awaitGone(o.owner, clusterRole(o.namespace))
}

func TestManagerWithADryRunClientWritesNothing(t *testing.T) {
	o := start(t)
	o.apply(configMap("changes", "k", "1"), clusterRole(o.namespace))
	o.tuning = append(o.tuning, func(_ *rest.Config, options *manager.Options) {
		options.Client.DryRun, options.Client.FieldOwner = new(true), "wrapped"
	})
	o.restart()

	did(t, o.follow(configMap("changes", "k", "2"), secret("new")), "Updated ConfigMap changes", "Created Secret new", "Deleted ClusterRole "+o.namespace)
	o.delete(o.owner)
	o.Resync(t)
	o.Resync(t)
	equal(t, "writes", o.Requests(reconciletest.Write, reconciletest.Event), nil)
	o.survive(clusterRole(o.namespace))
}
