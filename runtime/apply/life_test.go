package apply_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A life takes an owner through creation, change, recreation, hooks, pruning and
// teardown, and asserts the outcome. The tests of faults disturb it.
type life struct {
	*operator
	elsewhere string
	// disturb is called between any two looks at the cluster.
	disturb func()

	strangers []client.Object
	// Runs of the hook are counted twice over, since a fault can hide one from either count.
	jobsSeen    sets.Set[types.UID]
	jobsCreated atomic.Int64
	finalized   atomic.Bool
}

func newLife(t *testing.T, cluster *reconciletest.Cluster) *life {
	return &life{operator: newOperator(t, cluster), elsewhere: cluster.Namespace(t), disturb: func() {}, jobsSeen: sets.New[types.UID]()}
}

// setAt returns the set of an owner whose spec.size is stage.
func (l *life) setAt(stage int) []client.Object {
	version := fmt.Sprint(stage)
	set := []client.Object{
		apply.HookDelete(migration("m:"+version), apply.HookSucceeded, apply.BeforeHookCreation),
		configMap("settings", "k", version), frozen(secret("frozen", "k", version)),
		in(l.elsewhere, configMap("distant", "k", version)), apply.Wave(1, widget("late", "k", version)),
	}
	if stage == 0 {
		return append(set, deployment("web", replicas(3)), service("pruned"), clusterRole(l.namespace), apply.Keep(configMap("kept")))
	}
	return append(set, deployment("web"))
}

// boot starts a process of the operator, whose requests pass through fault.
func (l *life) boot(fault reconciletest.Interceptor) {
	l.Manager = l.user.Run(l.t, func(ctx context.Context, mgr manager.Manager) error {
		applier, err := apply.New(mgr, l.options)
		if err != nil {
			return err
		}
		return reconcile.NewLoop[Widget]("widget", mgr, reconcile.Options{
			// The default backoff would outgrow the test's patience in a run of faults.
			Controller: controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Millisecond, 200*time.Millisecond)},
			Dependents: applier,
			Manages:    func(obj client.Object) bool { return obj.GetName() == "owner" },
		}).Run(ctx, reconcile.Handler[*Widget]{
			Reconcile: func(ctx context.Context, owner *Widget) (reconcile.Result, error) {
				result, err := applier.Apply(ctx, owner, l.setAt(owner.Spec.Size)...)
				condition := result.Condition()
				condition.ObservedGeneration = int64(owner.Spec.Size) // The stage is what the test waits for.
				meta.SetStatusCondition(&owner.Status.Conditions, condition)
				return reconcile.Result{}, err
			},
			FinalizerName: "example.com/cleanup",
			Finalize: func(context.Context, *Widget) error {
				l.finalized.Store(true)
				return nil
			},
		})
	}, reconciletest.Intercept(l.countJobs), reconciletest.Intercept(fault), reconciletest.InNamespaces(l.namespace))
}

func (l *life) countJobs(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
	response, err := send()
	if err == nil && response.StatusCode == http.StatusCreated && strings.Contains(r.Path, "/jobs/") {
		l.jobsCreated.Add(1)
	}
	return response, err
}

// await plays the nodes until check passes.
func (l *life) await(check func() error) {
	l.t.Helper()
	reconciletest.Eventually(l.t, func() error {
		l.disturb()
		ctx, hook, web := l.t.Context(), &batchv1.Job{}, deployment("web")
		if l.other.Get(ctx, l.key(migration("")), hook) == nil && hook.Status.CompletionTime == nil {
			l.jobsSeen.Insert(hook.UID)
			_ = reconciletest.CompleteJob(ctx, l.other, l.key(hook)) // The next look tries again.
		}
		if l.other.Get(ctx, l.key(web), web) == nil && web.Status.ObservedGeneration != web.Generation {
			_ = reconciletest.RollOut(ctx, l.other, l.key(web))
		}
		return check()
	})
}

func (l *life) awaitGone(objects ...client.Object) {
	l.t.Helper()
	l.await(func() (err error) {
		for _, obj := range objects {
			err = errors.Join(err, reconciletest.Gone(l.t.Context(), l.other, l.blank(obj)))
		}
		return err
	})
}

func (l *life) awaitStage(stage int) {
	l.t.Helper()
	l.await(func() error {
		owner := &Widget{}
		if err := l.other.Get(l.t.Context(), l.key(l.owner), owner); err != nil {
			return err
		}
		if ready := meta.FindStatusCondition(owner.Status.Conditions, apply.ConditionReady); ready == nil || ready.Status != "True" || ready.ObservedGeneration != int64(stage) {
			return fmt.Errorf("stage %d is not ready: %v", stage, ready)
		}
		return nil
	})
	l.awaitGone(migration(""))

	version := fmt.Sprint(stage)
	equal(l.t, "values", []string{
		get(l.operator, configMap("settings")).Data["k"], string(get(l.operator, secret("frozen")).Data["k"]),
		get(l.operator, in(l.elsewhere, configMap("distant"))).Data["k"], get(l.operator, widget("late")).Spec.Settings["k"],
	}, []string{version, version, version, version})
	equal(l.t, "replicas", *get(l.operator, deployment("web")).Spec.Replicas, 3)
	if runs := stage + 1; l.jobsSeen.Len() != runs || l.jobsCreated.Load() > int64(runs) {
		l.t.Fatalf("want %d runs of the hook; %d were seen and %d created", runs, l.jobsSeen.Len(), l.jobsCreated.Load())
	}
}

// meddle is another writer's merge patch. Unlike patch, it does not need the operator to be up.
func (l *life) meddle(obj client.Object, patch string) {
	l.t.Helper()
	must(l.t, l.other.Patch(l.t.Context(), l.blank(obj), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// grow goes from nothing to the last stage.
func (l *life) grow() {
	l.t.Helper()
	l.awaitStage(0)
	for _, original := range []*corev1.ConfigMap{configMap("settings"), in(l.elsewhere, configMap("distant"))} {
		live, imitation := get(l.operator, original), in(original.Namespace, configMap("imitation"))
		imitation.Labels, imitation.Annotations = live.Labels, live.Annotations
		l.strangers = append(l.strangers, create(l.operator, imitation))
	}
	l.strangers = append(l.strangers, create(l.operator, in(l.elsewhere, configMap("settings"))))

	l.meddle(l.owner, `{"spec":{"size":1}}`)
	l.awaitStage(1)
	l.awaitGone(service("pruned"), clusterRole(l.namespace))
}

// heal asserts that drift is still noticed.
func (l *life) heal() {
	l.t.Helper()
	l.meddle(configMap("settings"), `{"data":{"k":"theirs"}}`)
	l.await(func() error {
		if value := get(l.operator, configMap("settings")).Data["k"]; value != "1" {
			return fmt.Errorf("the drift to %q is not repaired", value)
		}
		return nil
	})
}

// end deletes the owner.
func (l *life) end() {
	l.t.Helper()
	l.delete(l.owner)
	l.awaitGone(append(l.setAt(1), l.owner)...)
	equal(l.t, "the finalizer ran", l.finalized.Load(), true)
	equal(l.t, "runs of the hook", l.jobsSeen.Len(), 2)
	l.released(configMap("kept"))
	for _, stranger := range l.strangers {
		equal(l.t, "a stranger's object", get(l.operator, stranger).GetResourceVersion(), stranger.GetResourceVersion())
	}
}
