package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// places is how a pass gets and gives up a place among the paced rollouts.
type places interface {
	// take returns the cause under which the set may roll out, or false if the set must wait.
	take(ctx context.Context, wanted decide.Cause) (cause decide.Cause, granted bool, err error)
	// mark gives workloads the labels that hold the place, and unmark takes them off. Neither has an outcome.
	mark(ctx context.Context, workloads []*item, cause decide.Cause) error
	unmark(ctx context.Context, workloads []*item) error
	// reserve keeps the place that the set has, even while no label shows it.
	reserve(cause decide.Cause)
	// release ends a reservation. The set also leaves the queue, unless it still waits for a place.
	release(stillWaits bool)
}

// realPlaces are the places of a pass that writes.
type realPlaces struct{ pass *Pass }

func (r realPlaces) take(ctx context.Context, wanted decide.Cause) (decide.Cause, bool, error) {
	e := r.pass.engine
	return r.pass.askForPlace(ctx, func(unwatched []decide.MarkedWorkload) (decide.Place, bool) {
		return e.rollouts.Admit(r.pass.memory.Set, wanted, unwatched)
	})
}

func (r realPlaces) mark(ctx context.Context, workloads []*item, cause decide.Cause) error {
	unmarked := slices.DeleteFunc(slices.Clone(workloads), func(it *item) bool {
		mark, marked := it.mark()
		return marked && mark.Place.Cause == cause
	})
	return r.relabel(ctx, unmarked, func(_ *item, live *unstructured.Unstructured) decide.Step {
		return decide.Mark(r.pass.memory.Set, live, cause)
	})
}

func (r realPlaces) unmark(ctx context.Context, workloads []*item) error {
	return r.relabel(ctx, workloads, func(_ *item, live *unstructured.Unstructured) decide.Step {
		return decide.Unmark(r.pass.memory.Set, live)
	})
}

func (r realPlaces) relabel(ctx context.Context, workloads []*item, next oneStep) error {
	for _, e := range r.pass.runner(ownerAlive).followUp(ctx, workloads, next) {
		if !e.settled() {
			cause := cmp.Or(e.err, ctx.Err(), context.DeadlineExceeded)
			return fmt.Errorf("%s: mark its rollout: %w", e.item.entry.ID, cause)
		}
	}
	return nil
}

func (r realPlaces) reserve(cause decide.Cause) {
	r.pass.engine.rollouts.Reserve(r.pass.memory.Set, cause)
}

func (r realPlaces) release(stillWaits bool) {
	r.pass.engine.rollouts.Release(r.pass.memory.Set, stillWaits)
}

// previewedPlaces are the places of a dry run, which learns whether it would get a place and takes none.
type previewedPlaces struct{ pass *Pass }

func (v previewedPlaces) take(ctx context.Context, wanted decide.Cause) (decide.Cause, bool, error) {
	e, place := v.pass.engine, decide.Place{Owner: v.pass.memory.Set.Owner.ID, Cause: wanted}
	return v.pass.askForPlace(ctx, func(unwatched []decide.MarkedWorkload) (decide.Place, bool) {
		return e.config.Pacing.Grant(e.rollouts.Holders(unwatched), place)
	})
}

func (previewedPlaces) mark(context.Context, []*item, decide.Cause) error { return nil }
func (previewedPlaces) unmark(context.Context, []*item) error             { return nil }
func (previewedPlaces) reserve(decide.Cause)                              {}
func (previewedPlaces) release(bool)                                      {}

// askForPlace calls ask with the marked workloads that no watch shows. If there is no place, it
// makes sure that the holders still exist, and asks again.
func (p *Pass) askForPlace(
	ctx context.Context, ask func(unwatched []decide.MarkedWorkload) (decide.Place, bool),
) (cause decide.Cause, granted bool, err error) {
	var unwatched []decide.MarkedWorkload
	for _, e := range p.engine.rollouts.engines {
		marked, err := e.unwatchedMarks(ctx, &p.members)
		if err != nil {
			return "", false, err
		}
		unwatched = append(unwatched, marked...)
	}
	if place, granted := ask(unwatched); granted {
		return place.Cause, true, nil
	}
	freed, err := p.engine.rollouts.CheckOwners(unwatched, func(owner object.ID) (bool, error) {
		return p.engine.ownerLives(ctx, owner)
	})
	if !freed || err != nil {
		return "", false, err
	}
	place, granted := ask(unwatched)
	return place.Cause, granted, nil
}

// unwatchedMarks lists the marked workloads of the kinds that are not watched yet, and starts to watch them.
// asking is the set that needs a place.
func (e *Engine) unwatchedMarks(ctx context.Context, asking *members) (unwatched []decide.MarkedWorkload, _ error) {
	for i, kind := range decide.PacedKinds {
		undeclared := len(e.config.Declared) > 0 && !slices.Contains(e.config.Declared, kind)
		if undeclared || e.unlistable[i].Load() {
			continue
		}
		marked, err := e.target.UnwatchedMarks(ctx, kind)
		switch {
		case apierrors.IsForbidden(err): // Then no set has a workload of this kind.
			e.unlistable[i].Store(true)
		case err != nil && asking.uses(kind.GroupKind()): // A kind's outage stops only the sets that use it.
			return nil, err
		}
		unwatched = append(unwatched, marked...)
	}
	return unwatched, ctx.Err()
}

// ownerLives asks the server whether the holder of a place exists and is not being deleted.
func (e *Engine) ownerLives(ctx context.Context, id object.ID) (bool, error) {
	owner, err := e.owners.FetchMetadata(ctx, id)
	switch {
	case apierrors.IsForbidden(err): // It is the owner of another controller with the same field manager.
		return true, nil
	case err != nil:
		return false, fmt.Errorf("find out whether %s, which is rolling out, still exists: %w", id, err)
	}
	return owner != nil && owner.DeletionTimestamp == nil, nil
}

// Admissions says which of several owners would get a place if they asked in turn. It takes the input that
// causes each owner's rollout, or zero. It counts the places that the watches, or the lists of ListOnce, show.
func (e *Engine) Admissions(inputs []object.ID) []bool {
	holders, asked := e.rollouts.Holders(nil), map[decide.Cause]int{}
	admitted := make([]bool, len(inputs))
	for i, input := range inputs {
		cause := decide.CauseOf(input)
		admitted[i] = asked[cause] < e.config.Pacing.Free(holders, cause)
		asked[cause]++
	}
	return admitted
}
