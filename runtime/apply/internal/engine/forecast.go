package engine

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

// A restart is a change that the pass has yet to make, and that replaces the pods of a healthy workload.
type restart struct {
	decide.Restart
	// workload is a desired workload, or a prune candidate.
	workload *item
	// inputs are the members to which the set gives new data that the workload reloads.
	inputs []*item
}

// A forecaster finds the restarts of a pass before anything is written. It has the server
// check changes in dry runs, since only the server knows the defaults of a pod template.
type forecaster struct {
	engine  *Engine
	memory  *tracker.Memory
	members *members
	reloads *reloads
	// trials returns a runner that makes dry runs.
	trials func() (*runner, error)
}

// restarts returns the restarts that pacing applies to. A workload that was unhealthy before is
// left out, since the change may be its cure. A workload whose key is in queued stays queued: otherwise
// any evicted pod would let a bad release in.
func (f forecaster) restarts(ctx context.Context, queued []string) ([]restart, error) {
	var found []restart
	for it := range f.members.workloads {
		if it.snapshot == nil || it.seen == nil {
			continue
		}
		wasQueued := slices.Contains(queued, it.entry.ID.Key())
		isPaced := it.seenHealthy() || wasQueued
		it.unpaced = !isPaced && !it.isCandidate()
		if !isPaced {
			continue
		}
		r := restart{workload: it}
		restarts, err := f.forecast(ctx, &r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", it.entry.ID, err)
		}
		if !restarts {
			continue
		}
		_, r.Marked = it.mark()
		r.WasQueued = wasQueued
		if err := f.lookAtEarlierWaves(&r); err != nil {
			return nil, err
		}
		found = append(found, r)
	}
	return found, nil
}

// forecast reports whether the pass would replace the pods of r's workload, and fills in why.
func (f forecaster) forecast(ctx context.Context, r *restart) (bool, error) {
	it := r.workload
	if it.isCandidate() {
		step := decide.Prune(f.memory.Set, it.snapshot.UID, it.work.live, decide.Removal{})
		return step.Kind == decide.Delete && decide.PodsOf(it.work.live).Wanted > 0, nil
	}
	byContent, err := f.restartsByContent(ctx, it)
	if err != nil || !it.reloads() {
		return byContent, err
	}
	var theirs []object.ID
	if r.inputs, theirs, err = f.changedInputs(ctx, it); err != nil {
		return false, err
	}
	if byContent || len(r.inputs)+len(theirs) == 0 {
		return byContent, nil
	}
	if len(r.inputs) == 0 && len(theirs) == 1 {
		r.Input = theirs[0]
	}
	if err := f.members.open(it); err != nil {
		return false, err
	}
	return f.engine.config.Pacing.Replaces(decide.PodsOf(it.work.live)), nil
}

func (f forecaster) restartsByContent(ctx context.Context, workload *item) (bool, error) {
	isNew, err := f.engine.hasNewContent(f.members, workload)
	if !isNew {
		return false, err
	}
	forecast, err := f.try(ctx, workload)
	// A change that fails now might pass a moment later, so it too needs a place.
	return forecast.RestartsPods || forecast.Unknown, err
}

// try takes an item through its steps in dry runs, once for each version of its desired and live objects.
// So the passes of a queued owner send no request.
func (f forecaster) try(ctx context.Context, it *item) (tracker.Forecast, error) {
	if err := f.members.open(it); err != nil {
		return tracker.Forecast{}, err
	}
	basis := it.work.want.Fingerprint + "/" + contentVersion(it.work.live)
	if known := f.memory.Forecasts[it.entry.ID]; known.Basis == basis {
		return known, nil
	}
	trials, err := f.trials()
	if err != nil {
		return tracker.Forecast{}, err
	}
	e := trials.rehearse(ctx, it)
	forecast := tracker.Forecast{Basis: basis, Unknown: !e.settled() || e.work.live == nil}
	if !forecast.Unknown {
		forecast.RestartsPods, forecast.Sum = e.restartsPods(), object.SumData(e.work.live)
	}
	if ctx.Err() == nil {
		f.memory.Forecasts = with(f.memory.Forecasts, it.entry.ID, forecast)
	}
	return forecast, ctx.Err()
}

// contentVersion changes with the content of a live object, and not with its status. live may be nil.
func contentVersion(live *unstructured.Unstructured) string {
	switch {
	case live == nil:
		return ""
	case live.GetGeneration() == 0:
		return live.GetResourceVersion()
	}
	return fmt.Sprint(live.GetUID(), "/", live.GetGeneration())
}

// lookAtEarlierWaves notes what the ordinary objects that a restart must wait for are doing.
func (f forecaster) lookAtEarlierWaves(r *restart) error {
	rank := r.workload.rank
	if r.workload.isCandidate() { // Pruning follows the last wave.
		ordinary, _ := f.members.splitAtFailureHooks()
		rank = ordinary[len(ordinary)-1].rank
	}
	for _, it := range f.members.desired {
		if it.rank.SameWave(rank) {
			break
		}
		if it.phase != "" || !it.entry.Applied() || it.snapshot == nil || it.seen == nil {
			continue
		}
		isNew, err := f.engine.hasNewContent(f.members, it)
		if err != nil {
			return fmt.Errorf("%s: %w", it.entry.ID, err)
		}
		r.Blocked = r.Blocked || it.seen.Health.State != health.Healthy
		r.CureWaits = r.CureWaits || isNew
	}
	return nil
}

// hasNewContent reports whether an item's live object is to be changed, and not just repaired.
func (e *Engine) hasNewContent(m *members, it *item) (bool, error) {
	if it.upToDate || it.snapshot == nil {
		return false, nil
	}
	if err := m.open(it); err != nil {
		return false, err
	}
	want, live := it.work.want, it.work.live
	if live == nil {
		return false, nil
	}
	verdict := e.checker.Check(want, live, it.seen.BaselineFor(it.resource, it.uid()))
	return decide.IsNewContent(verdict, want, live, e.config.Manager.Name), nil
}
