package workers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// run plays a controller with the given number of workers until stop is called.
func run(t *testing.T, workers int, pass func(name string, slot *Slot) (reconcile.Result, error)) (add func(string), stop func()) {
	pool := NewPool(workers)
	queue := workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Minute, time.Hour))
	controller := reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
		slot := pool.Acquire()
		defer slot.Release()
		return pass(req.Name, slot)
	})
	ctx, cancel := context.WithCancel(t.Context())
	pool.Start(ctx, queue, controller)
	var own sync.WaitGroup
	for range workers {
		own.Go(func() {
			for req, shutDown := queue.Get(); !shutDown; req, shutDown = queue.Get() {
				_, _ = controller(ctx, req)
				queue.Done(req)
			}
		})
	}
	add = func(name string) { queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}) }
	return add, func() {
		cancel()
		queue.ShutDown()
		own.Wait()
		pool.Wait()
		if len(pool.slots) != 0 || pool.waiting != 0 {
			t.Errorf("%d slots are still taken, and %d passes wait", len(pool.slots), pool.waiting)
		}
	}
}

func wait(slot *Slot, d time.Duration) {
	resume := slot.Yield()
	defer resume()
	time.Sleep(d)
}

func TestPassesWaitTogetherAndWorkWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, passes = 2, 50
		var working, finished atomic.Int64
		work := func() {
			if working.Add(1) > workers {
				t.Error("more passes work than there are workers")
			}
			time.Sleep(time.Millisecond)
			working.Add(-1)
		}
		add, stop := run(t, workers, func(_ string, slot *Slot) (reconcile.Result, error) {
			work()
			var calls sync.WaitGroup
			calls.Go(func() { wait(slot, time.Second) })
			calls.Go(func() { wait(slot, 10*time.Second) })
			calls.Wait()
			work()
			finished.Add(1)
			return reconcile.Result{}, nil
		})
		defer stop()
		for i := range passes {
			add(fmt.Sprint(i))
		}
		time.Sleep(11 * time.Second)
		if n := finished.Load(); n != passes {
			t.Errorf("%d of %d passes have finished", n, passes)
		}
	})
}

func TestCallThatIsAnsweredAtOnceStartsNoSpareWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(1)
		slot := pool.Acquire()
		wait(slot, patience/2)
		time.Sleep(time.Second)
		if pool.spares != 0 || len(pool.slots) != 1 {
			t.Errorf("there are %d spare workers, and %d slots are taken", pool.spares, len(pool.slots))
		}
	})
}

func TestSpareWorkerTreatsAResultAsAControllerDoes(t *testing.T) {
	for name, test := range map[string]struct {
		result reconcile.Result
		err    error
		// want is the number of passes within 100 seconds.
		want int64
	}{
		"success":          {want: 1},
		"an error":         {err: errors.New("failed"), want: 2},
		"a terminal error": {err: reconcile.TerminalError(errors.New("failed")), want: 1},
		"a delay":          {result: reconcile.Result{RequeueAfter: 30 * time.Second}, want: 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var passes atomic.Int64
				add, stop := run(t, 1, func(name string, slot *Slot) (reconcile.Result, error) {
					if name == "hanging" {
						wait(slot, time.Hour)
						return reconcile.Result{}, nil
					}
					passes.Add(1)
					return test.result, test.err
				})
				defer stop()
				add("hanging")
				add("other")
				time.Sleep(100 * time.Second)
				if got := passes.Load(); got != test.want {
					t.Errorf("there were %d passes, want %d", got, test.want)
				}
			})
		})
	}
}

func TestWaitOutlastsThePassOfASpareWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var finished atomic.Int64
		add, stop := run(t, 1, func(name string, slot *Slot) (reconcile.Result, error) {
			wait(slot, map[string]time.Duration{"first": time.Minute, "second": time.Hour}[name])
			finished.Add(1)
			return reconcile.Result{}, nil
		})
		add("first")
		add("second")
		time.Sleep(time.Second)
		stop()
		if n := finished.Load(); n != 2 {
			t.Errorf("%d passes have finished", n)
		}
	})
}
