package apply_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const churnWorkers = 8

// A churn is an operator whose owners come, change and go.
type churn struct {
	*reconciletest.Manager
	t               *testing.T
	admin           client.Client
	home, elsewhere string
}

// withoutEvents leaves out client-go's recorder, which holds each Event for up to twelve minutes.
type withoutEvents struct{ manager.Manager }

func (withoutEvents) GetEventRecorder(string) recorder.EventRecorder { return &events.FakeRecorder{} }

func (c *churn) setUp(ctx context.Context, mgr manager.Manager) error {
	applier, err := apply.New(withoutEvents{mgr}, apply.Options{FieldManager: c.home})
	if err != nil {
		return err
	}
	loop := reconcile.NewLoop[Widget]("widget", mgr, reconcile.Options{
		Controller: controller.Options{MaxConcurrentReconciles: churnWorkers},
		Dependents: applier,
		References: []reconcile.Reference{reconcile.RefersTo(&corev1.Secret{}, func(w *Widget) []client.ObjectKey {
			return []client.ObjectKey{{Name: w.Name}}
		})},
	})
	return loop.Run(ctx, reconcile.Handler[*Widget]{
		Deletion: func(context.Context, reconcile.Request) error { return nil },
		Reconcile: func(ctx context.Context, owner *Widget) (reconcile.Result, error) {
			name, version := owner.Name, fmt.Sprint(owner.Spec.Size)
			set := []client.Object{configMap(name, "k", version), apply.Optional(custom("absent.example.com", "Thing", name))}
			if owner.Spec.Size%2 == 1 {
				set = append(set, in(c.elsewhere, configMap(name)))
			}
			result, err := applier.Apply(ctx, owner, set...)
			_, other := applier.Set("second").Apply(ctx, owner, serviceAccount(name))
			meta.SetStatusCondition(&owner.Status.Conditions, result.Condition())
			return reconcile.Result{}, errors.Join(err, other)
		},
	})
}

// round has owners live and die, some before the operator has finished with them.
func (c *churn) round(prefix string, owners int) {
	var group errgroup.Group
	group.SetLimit(2 * churnWorkers)
	for i := range owners {
		group.Go(func() error { return c.live(fmt.Sprint(prefix, "-", i), rand.New(rand.NewPCG(uint64(i), 0))) })
	}
	must(c.t, group.Wait())
	c.Converges(c.t, c.checkEmpty)
}

func (c *churn) live(name string, random *rand.Rand) error {
	ctx, owner := c.t.Context(), in(c.home, widget(name))
	owner.Spec.Size = random.IntN(2)
	if err := c.admin.Create(ctx, owner); err != nil {
		return err
	}
	for range random.IntN(3) {
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, false, func(ctx context.Context) (bool, error) {
			err := c.admin.Get(ctx, client.ObjectKeyFromObject(owner), owner)
			return meta.IsStatusConditionTrue(owner.Status.Conditions, apply.ConditionReady), err
		})
		if err != nil {
			return fmt.Errorf("%s is not ready: %w", name, err)
		}
		change := fmt.Appendf(nil, `{"spec":{"size":%d}}`, random.IntN(4))
		if err := c.admin.Patch(ctx, owner, client.RawPatch(types.MergePatchType, change)); err != nil {
			return err
		}
	}
	return c.admin.Delete(ctx, owner)
}

func (c *churn) checkEmpty() error {
	for _, namespace := range []string{c.home, c.elsewhere} {
		for _, list := range []client.ObjectList{&WidgetList{}, &corev1.ConfigMapList{}, &corev1.ServiceAccountList{}} {
			if err := c.admin.List(c.t.Context(), list, client.InNamespace(namespace)); err != nil {
				return err
			}
			if left, _ := meta.ExtractList(list); len(left) > 0 {
				return fmt.Errorf("%d objects are left, such as %+v", len(left), left[0])
			}
		}
	}
	return nil
}

// level returns the number of goroutines, and the bytes that are reachable.
func (c *churn) level() (goroutines, heap int) {
	c.ClearRequests()
	runtime.GC()
	runtime.GC() // A pool holds memory for one more cycle.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return runtime.NumGoroutine(), int(stats.HeapAlloc)
}

// namesInMemory counts the different names that match and are anywhere in the heap.
func namesInMemory(t *testing.T, pattern string) int {
	file, err := os.Create(filepath.Join(t.TempDir(), "heap"))
	must(t, err)
	defer file.Close()
	debug.WriteHeapDump(file.Fd())
	dump, err := os.ReadFile(file.Name())
	must(t, err)
	return sets.New(regexp.MustCompile(pattern).FindAllString(string(dump), -1)...).Len()
}

// This test is not parallel, because it measures the whole process.
func TestChurnLeavesNothingBehind(t *testing.T) {
	cluster, owners := withControllers(t), sized(200, 1000)
	c := &churn{t: t, admin: cluster.Client, home: cluster.Namespace(t), elsewhere: cluster.Namespace(t)}
	c.Manager = cluster.Run(t, c.setUp, reconciletest.InNamespaces(c.home), func(_ *rest.Config, options *manager.Options) {
		options.Logger = logr.Discard()
	})
	c.round("before", 80)
	goroutines, heap := c.level()

	c.round("churned", owners)
	c.round("after", 40) // It pushes the others' names out of connections' buffers.

	goroutinesAfter, heapAfter := c.level()
	remembered := namesInMemory(t, `churned-\d+`)
	t.Logf("after %d owners: goroutines %d to %d, heap %d to %d, %d names in memory", owners, goroutines, goroutinesAfter, heap, heapAfter, remembered)
	// The margins are for idle connections, maps that have grown, and the samples that objects are packed against.
	if goroutinesAfter > goroutines+5 || heapAfter > heap+512<<10 || remembered > 20 {
		t.Error("something is left of the deleted owners")
	}
}
