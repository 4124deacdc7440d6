// Package workers keeps a loop going while its passes wait for systems outside Kubernetes.
//
// A controller has a fixed number of workers, and a pass that waits would hold one. So for each pass
// that waits, a spare worker takes from the same queue. Slots see to it that no more passes
// work at once than the controller has workers.
package workers

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// patience is how long a pass waits before it gives up its slot. Most calls are answered sooner,
	// and controller-runtime's metrics do not count the passes of spare workers.
	patience = 10 * time.Millisecond
	// mostSpares bounds the goroutines and connections that a system which hangs can tie up.
	mostSpares = 1000
)

// A Queue is a controller's.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// A Pool holds the slots and spare workers of one loop.
type Pool struct {
	slots chan struct{}

	// Start sets these before any pass.
	life       context.Context //nolint:containedctx // It is the lifetime of the spare workers.
	queue      Queue
	controller reconcile.Reconciler

	mu              sync.Mutex
	waiting, spares int
	running         sync.WaitGroup
}

// NewPool returns the pool of a controller with the given number of workers.
func NewPool(workers int) *Pool { return &Pool{slots: make(chan struct{}, max(1, workers))} }

// Start lets spare workers give the requests in queue to controller, until ctx ends.
func (p *Pool) Start(ctx context.Context, queue Queue, controller reconcile.Reconciler) {
	p.life, p.queue, p.controller = ctx, queue, controller
}

// Wait returns when all spare workers have ended. Call it once the controller's own workers have ended.
func (p *Pool) Wait() { p.running.Wait() }

// A Slot is one pass's right to work. It is safe for concurrent use.
type Slot struct {
	pool *Pool

	mu sync.Mutex
	// calls counts the calls that are under way, since a pass may wait for several at once.
	calls int
	timer *time.Timer
	// yielded says that the pass has given up the slot, and released that it is over.
	yielded, released bool
}

// Acquire waits for a slot. The caller must release it.
func (p *Pool) Acquire() *Slot {
	p.slots <- struct{}{}
	return &Slot{pool: p}
}

// Release ends the pass.
func (s *Slot) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.yielded {
		s.pool.endWaiting()
	} else {
		<-s.pool.slots
	}
	s.yielded, s.released = false, true
}

// Yield lets another pass work until resume is called, which waits for a slot again.
func (s *Slot) Yield() (resume func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	if s.calls == 1 {
		s.timer = time.AfterFunc(patience, s.giveUp)
	}
	return s.resume
}

func (s *Slot) giveUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls == 0 || s.yielded || s.released {
		return
	}
	s.yielded = true
	<-s.pool.slots
	s.pool.beginWaiting()
}

func (s *Slot) resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls--
	if s.calls > 0 {
		return
	}
	s.timer.Stop()
	if s.yielded {
		s.pool.endWaiting()
		s.pool.slots <- struct{}{}
		s.yielded = false
	}
}

func (p *Pool) beginWaiting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting++
	if p.spares < min(p.waiting, mostSpares) {
		p.spares++
		p.running.Go(p.work)
	}
}

func (p *Pool) endWaiting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting--
}

// work is a spare worker. It ends after a pass if fewer spares will do, or with the queue.
func (p *Pool) work() {
	for more := true; more; more = p.keepsSpare() {
		req, shutDown := p.queue.Get()
		if shutDown {
			return
		}
		if p.life.Err() == nil {
			p.reconcile(req)
		}
		p.queue.Done(req)
	}
}

func (p *Pool) keepsSpare() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spares > p.waiting {
		p.spares--
		return false
	}
	return true
}

// reconcile treats a result as a controller's own workers do.
func (p *Pool) reconcile(req reconcile.Request) {
	logger := log.FromContext(p.life).WithValues("namespace", req.Namespace, "name", req.Name)
	result, err := p.controller.Reconcile(log.IntoContext(p.life, logger), req)
	if err != nil {
		logger.Error(err, "Reconciler error")
	}
	switch {
	case errors.Is(err, reconcile.TerminalError(nil)):
	case err == nil && result.RequeueAfter > 0:
		p.queue.Forget(req)
		p.queue.AddAfter(req, result.RequeueAfter)
	case err != nil || result.Requeue: //nolint:staticcheck // Handlers may still set it.
		p.queue.AddRateLimited(req)
	default:
		p.queue.Forget(req)
	}
}
