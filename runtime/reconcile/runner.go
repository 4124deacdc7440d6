package reconcile

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/workers"
)

// A runner stands in for a controller on the manager, so that the controller can
// end, or fail, while the manager goes on.
type runner struct {
	controller.Controller
	name    loopName
	remote  bool
	workers *workers.Pool
	// nextPasses is [store.nextPasses].
	nextPasses func() map[Request]<-chan struct{}

	life context.Context //nolint:containedctx // The loop's lifetime, which the manager's calls join.
	end  context.CancelFunc
	// turn holds a token while a runner of this name runs, so that a new one waits for the last pass of the old.
	turn chan struct{}
}

// A loopName is unique among running loops.
type loopName struct {
	mgr  manager.Manager
	text string
}

// runningLoops holds the latest runner of each name until it has finished.
var runningLoops = struct {
	sync.Mutex
	byName map[loopName]*runner
}{byName: map[loopName]*runner{}}

// add puts the runner on its manager, for as long as ctx lasts. Just before, it calls
// join with a context that ends with the loop.
func (r *runner) add(ctx context.Context, join func(context.Context)) error {
	r.life, r.end = context.WithCancel(log.IntoContext(ctx, r.GetLogger()))
	r.turn = make(chan struct{}, 1)
	err := r.takeName()
	if err == nil {
		join(r.life)
		err = r.name.mgr.Add(r)
	}
	if err != nil {
		r.finish()
	}
	return err
}

func (r *runner) takeName() error {
	runningLoops.Lock()
	defer runningLoops.Unlock()
	if holder, ok := runningLoops.byName[r.name]; ok {
		if holder.life.Err() == nil {
			return errors.New("a loop of that name is running: end its context, or choose another name")
		}
		r.turn = holder.turn
	}
	runningLoops.byName[r.name] = r
	return nil
}

func (r *runner) finish() {
	r.end()
	runningLoops.Lock()
	defer runningLoops.Unlock()
	if runningLoops.byName[r.name] == r {
		delete(runningLoops.byName, r.name)
	}
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (r *runner) NeedLeaderElection() bool {
	elected, ok := r.Controller.(manager.LeaderElectionRunnable)
	return !ok || elected.NeedLeaderElection()
}

// Warmup starts the watches ahead of the election, if the controller's options ask for it.
func (r *runner) Warmup(ctx context.Context) error {
	warm, ok := r.Controller.(interface{ Warmup(context.Context) error })
	if !ok {
		return nil
	}
	unlink := context.AfterFunc(ctx, r.end)
	context.AfterFunc(r.life, func() { unlink() })
	return r.contain(warm.Warmup(r.life))
}

// Start runs the controller until the manager or the loop ends.
func (r *runner) Start(ctx context.Context) error {
	defer context.AfterFunc(ctx, r.end)()
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	defer r.finish()
	if r.life.Err() != nil {
		return nil
	}
	defer r.workers.Wait()
	return r.contain(r.Controller.Start(r.life))
}

// contain returns err only if it should stop the manager.
func (r *runner) contain(err error) error {
	if err == nil || r.life.Err() != nil {
		return nil //nolint:nilerr // Whatever a loop says as it ends is no failure.
	}
	r.end()
	if r.remote {
		r.GetLogger().Error(err, "The loop could not start; the manager goes on without it")
		return nil
	}
	return err
}

// Resync waits for the loop to start, runs another pass over every object and waits
// for those. The test kit finds this method on what is added to its manager.
func (r *runner) Resync(ctx context.Context) error {
	// A first source may start beside the controller's own. A second one starts when those have synced.
	if err := r.withQueue(ctx, func(queue) {}); err != nil {
		return err
	}
	var passes map[Request]<-chan struct{}
	err := r.withQueue(ctx, func(q queue) {
		passes = r.nextPasses()
		for req := range passes {
			q.Add(req)
		}
	})
	if err != nil || r.life.Err() != nil {
		return err
	}
	for req, over := range passes {
		if err := r.await(ctx, over, "finish a pass over "+req.String()); err != nil {
			return err
		}
	}
	return nil
}

// withQueue has the controller start f as a source, and waits for that.
func (r *runner) withQueue(ctx context.Context, f func(queue)) error {
	done := make(chan struct{})
	//nolint:errcheck // Watch blocks while caches sync, and fails only if the source does.
	go r.Watch(source.Func(func(_ context.Context, q queue) error {
		defer close(done)
		f(q)
		return nil
	}))
	return r.await(ctx, done, "start")
}

func (r *runner) await(ctx context.Context, done <-chan struct{}, what string) error {
	select {
	case <-done:
	case <-r.life.Done():
	case <-ctx.Done():
		return fmt.Errorf("waiting for loop %q to %s: %w", r.name.text, what, ctx.Err())
	}
	return nil
}
