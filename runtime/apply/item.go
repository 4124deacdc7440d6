package apply

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

const (
	// parallelWrites bounds the requests that one pass has in flight.
	parallelWrites = 8
	// attempts bounds how often a write is decided afresh because its object had moved on.
	attempts = 4
)

// An item is one object on its way through a pass.
type item struct {
	Outcome
	resource *object.Resource
	rank     plan.Rank
	// given is the user's object, and outline what became of it. A leftover has neither.
	given   client.Object
	sum     same.Sum
	outline *object.Outline
	// desired and live are nil until the item is opened, which a pass puts off while it can.
	// Then live is nil if the object is not in the cluster, or not among the set's.
	desired *object.Desired
	live    *unstructured.Unstructured
	// packed is the live object of an item that is not open.
	packed *live.Snapshot
	// current says that live was up to date when they were paired, and seen is its health then.
	current bool
	seen    health.Report
	// undefined says that the object's definition is in the set, and not served yet.
	undefined bool
	// run is the execution that a hook needs.
	run member.Run
}

// placed reports whether the item is a desired object that can be in the cluster.
func (it *item) placed() bool { return it.outline != nil && it.resource != nil }

// applied reports whether the item is one that the set writes.
func (it *item) applied() bool { return it.placed() && !it.outline.Policy.Skipped() }

func (it *item) isOf(kind schema.GroupKind) bool {
	return it.resource != nil && it.resource.GroupKind() == kind
}

func (it *item) openLive() {
	if it.packed != nil {
		it.live, it.packed = it.packed.Open(), nil
	}
}

// birth returns that of the live object, or 0 if there is none.
func (it *item) birth() live.Birth {
	switch {
	case it.packed != nil:
		return it.packed.Birth
	case it.live != nil:
		return live.BirthOf(it.live.GetUID())
	}
	return 0
}

func (it *item) is(action Action, message string) { it.Action, it.Message = action, message }

// observe takes the server's latest word on a member.
func (p *pass) observe(it *item, live *unstructured.Unstructured) {
	it.live = live
	report := p.memory.See(it.resource, live)
	if it.Health = report.State; it.Message == "" {
		it.Message = report.Message
	}
}

// inWaves splits sorted items into waves, and inTiers a wave into tiers.
func inWaves(items []*item) [][]*item {
	return plan.Runs(items, func(a, b *item) bool { return a.rank.SameWave(b.rank) })
}

func inTiers(wave []*item) [][]*item {
	return plan.Runs(wave, func(a, b *item) bool { return a.rank == b.rank })
}

func failed(it *item) bool { return it.Err != nil }

// A step decides what an item needs from its live state, and does it.
type step func(ctx context.Context, it *item) error

// each takes items through do in parallel, and reports whether all went well.
func (p *pass) each(ctx context.Context, items []*item, do step) bool {
	if len(items) == 0 {
		return true
	}
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, it := range items {
		group.Go(func() error {
			if it.Err = p.persist(ctx, it, do); it.Err != nil && !it.Action.writes() {
				it.is(Refused, "")
			}
			return it.Err
		})
	}
	return group.Wait() == nil
}

// persist repeats do, on a fresh read, for as long as it fails on a stale one.
func (p *pass) persist(ctx context.Context, it *item, do step) (err error) {
	// The controller would recover from an Updater's panic, but not in this goroutine.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	for attempt := 1; ; attempt++ {
		if err = do(ctx, it); attempt == attempts || !stale(err, it) {
			return err
		}
		if it.live, err = p.view.Fetch(ctx, it.resource, it.ID); err != nil {
			return err
		}
	}
}

// errMoved says that an object is not in the state that a step was decided on.
var errMoved = errors.New("it keeps changing while it is being written")

func stale(err error, it *item) bool {
	if err == nil {
		return false
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	wrongUID := ok && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" })
	return wrongUID || errors.Is(err, errMoved) || apierrors.IsConflict(err) || it.live != nil && apierrors.IsNotFound(err)
}
