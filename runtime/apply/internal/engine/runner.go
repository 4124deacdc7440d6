package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/inventory"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

const (
	// parallelRequests bounds the requests that one pass has in flight.
	parallelRequests = 8
	// attempts bounds how often an object is decided on afresh because it had changed.
	attempts = 4
)

// An ownerCheck says what the server must confirm of the owner before a step that asks for that.
type ownerCheck int

const (
	ownerAlive ownerCheck = iota
	// ownerAliveOrGone is for Delete, since an owner can go without waiting for its finalizer.
	ownerAliveOrGone
	// ownerConfirmed is for a teardown, which has just read its owner.
	ownerConfirmed
	// ownerAssumed is for dry runs of what later passes would do, for an owner that the server may not have yet.
	ownerAssumed
)

// A runner takes items through their steps.
type runner struct {
	engine    *Engine
	memory    *tracker.Memory
	members   *members
	inventory *inventory.Inventory
	executor  target.Executor
	effects   effects
	owner     ownerCheck
	observed  time.Time
	// halted says that a write has timed out. Starting more would hold the worker for as many time-outs.
	halted atomic.Bool
}

func (p *Pass) runner(owner ownerCheck) *runner {
	return &runner{
		engine: p.engine, memory: p.memory, members: &p.members, inventory: &p.inventory,
		executor: p.executor, effects: p.effects, owner: owner, observed: p.observed,
	}
}

// trials returns a runner whose steps change nothing, whatever the mode of the pass.
func (p *Pass) trials() (*runner, error) {
	trials := p.runner(ownerAssumed)
	trials.executor, trials.effects = p.engine.executorFor(LookAhead), noEffects{}
	trials.inventory = &inventory.Inventory{}
	return trials, p.openInventory(trials.inventory, LookAhead)
}

// A decider returns the next step for an item.
type decider func(it *item, o decide.Object) decide.Step

// A oneStep returns the step for something that takes one write at most.
type oneStep func(it *item, live *unstructured.Unstructured) decide.Step

func once(next oneStep) decider {
	return func(it *item, o decide.Object) decide.Step {
		if o.History.Sent != 0 {
			return decide.Step{Kind: decide.None}
		}
		return next(it, o.Live)
	}
}

// each takes the items of one tier through their steps, in parallel, and concludes them.
func (r *runner) each(ctx context.Context, tier []*item, next decider) {
	r.execute(ctx, tier, next, (*execution).conclude)
}

// execute takes the items of one tier through their steps, in parallel. It gives each
// finished execution to done, in the goroutine that ran it.
func (r *runner) execute(ctx context.Context, tier []*item, next decider, done func(*execution)) {
	if len(tier) == 0 {
		return
	}
	r.members.stepped = true
	began := time.Now()
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, it := range tier {
		group.Go(func() error {
			e := &execution{runner: r, item: it, next: next, tierBegan: began, read: r.observed}
			e.cutShort = r.halted.Load() || ctx.Err() != nil
			if !e.cutShort {
				e.err = e.run(ctx)
			}
			r.noteFailure(e.err)
			done(e)
			return nil
		})
	}
	_ = group.Wait() // Each execution has its own error.
}

// noteFailure halts the runner if err, which may be nil, is a time-out.
func (r *runner) noteFailure(err error) {
	if err != nil && refusal.TimedOut(err) {
		r.halted.Store(true)
	}
}

// rehearse takes an opened item through its steps, and leaves the item as it is.
func (r *runner) rehearse(ctx context.Context, it *item) *execution {
	e := &execution{runner: r, item: it, work: new(*it.work), next: converge, tierBegan: time.Now(), read: r.observed}
	e.err = e.run(ctx)
	return e
}

// followUp sends at most one more write for each item, outside its turn, and leaves its progress and
// outcome as they are. It returns the finished executions in the order of the items.
func (r *runner) followUp(ctx context.Context, items []*item, next oneStep) []*execution {
	finished := make([]*execution, len(items))
	r.execute(ctx, items, once(next), func(e *execution) {
		e.absorb()
		finished[slices.Index(items, e.item)] = e
	})
	return finished
}

func (r *runner) confirmOwner(ctx context.Context, since time.Time) error {
	if r.owner == ownerConfirmed || r.owner == ownerAssumed {
		return nil
	}
	err := r.inventory.Confirm(ctx, since)
	if r.owner == ownerAliveOrGone && inventory.IsGone(err) {
		return nil
	}
	return err
}

// wasMember reports whether the object with this UID has been a member, under any identity.
func (r *runner) wasMember(uid types.UID) bool {
	for _, seen := range r.memory.Objects {
		if seen.Last.UID == uid {
			return true
		}
	}
	return slices.ContainsFunc(r.members.candidates, func(it *item) bool { return it.snapshot.UID == uid })
}
