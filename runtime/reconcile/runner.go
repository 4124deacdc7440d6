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
)

// managedController is what a manager asks of a controller-runtime controller.
type managedController interface {
	controller.Controller
	manager.LeaderElectionRunnable
	Warmup(ctx context.Context) error
}

// A runner stands in for a controller on the manager, so that the controller can
// end, or fail, while the manager goes on.
type runner struct {
	managedController
	claim  claim
	remote bool
	// nextPasses is that of the loop's view.
	nextPasses func() map[Request]<-chan struct{}

	life context.Context //nolint:containedctx // The loop's lifetime, which the manager's calls join.
	end  context.CancelFunc
	// turn is shared by the runners of one claim: a new one waits for the last pass of the old.
	turn *sync.Mutex
}

type claim struct {
	mgr  manager.Manager
	name string
}

// claims holds the latest runner of each name until it has finished.
var claims = struct {
	sync.Mutex
	holders map[claim]*runner
}{holders: map[claim]*runner{}}

// add puts the runner on its manager, for as long as ctx lasts.
func (r *runner) add(ctx context.Context) error {
	r.life, r.end = context.WithCancel(log.IntoContext(ctx, r.GetLogger()))
	r.turn = new(sync.Mutex)
	err := r.takeName()
	if err == nil {
		err = r.claim.mgr.Add(r)
	}
	if err != nil {
		r.finish()
	}
	return err
}

func (r *runner) takeName() error {
	claims.Lock()
	defer claims.Unlock()
	if holder, ok := claims.holders[r.claim]; ok {
		if holder.life.Err() == nil {
			return errors.New("a loop of that name is running: end its context, or choose another name")
		}
		r.turn = holder.turn
	}
	claims.holders[r.claim] = r
	return nil
}

func (r *runner) finish() {
	r.end()
	claims.Lock()
	defer claims.Unlock()
	if claims.holders[r.claim] == r {
		delete(claims.holders, r.claim)
	}
}

// Warmup starts the watches ahead of the election, if the controller's options ask for it.
func (r *runner) Warmup(ctx context.Context) error {
	unlink := context.AfterFunc(ctx, r.end)
	context.AfterFunc(r.life, func() { unlink() })
	return r.contain(r.managedController.Warmup(r.life))
}

// Start runs the controller until the manager or the loop ends.
func (r *runner) Start(ctx context.Context) error {
	defer context.AfterFunc(ctx, r.end)()
	r.turn.Lock()
	defer r.turn.Unlock()
	defer r.finish()
	if r.life.Err() != nil {
		return nil
	}
	return r.contain(r.managedController.Start(r.life))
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
	var passes map[Request]<-chan struct{}
	queued := make(chan struct{})
	wakeAll := source.Func(func(_ context.Context, q queue) error {
		passes = r.nextPasses()
		for req := range passes {
			q.Add(req)
		}
		close(queued)
		return nil
	})
	go r.Watch(wakeAll) //nolint:errcheck // It blocks while caches sync, and fails only if the source does.
	if err := r.await(ctx, queued, "start"); err != nil || r.life.Err() != nil {
		return err
	}
	for req, over := range passes {
		if err := r.await(ctx, over, "finish a pass over "+req.String()); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) await(ctx context.Context, done <-chan struct{}, what string) error {
	select {
	case <-done:
	case <-r.life.Done():
	case <-ctx.Done():
		return fmt.Errorf("waiting for loop %q to %s: %w", r.claim.name, what, ctx.Err())
	}
	return nil
}
