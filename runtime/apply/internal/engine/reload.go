package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
)

// reloads follows the ConfigMaps and Secrets of the workloads that restart when those change.
type reloads struct {
	engine  *Engine
	memory  *tracker.Memory
	members *members
	effects effects
	record  *record.Record
}

// refresh brings the desired form of a workload up to date with its inputs, as they are now.
func (r *reloads) refresh(ctx context.Context, it *item) error {
	pods := it.entry.Summary.Pods
	states := make([]decide.InputState, len(pods.Inputs))
	for i, id := range pods.Inputs {
		var err error
		if states[i], err = r.stateOf(ctx, id); err != nil {
			return fmt.Errorf("apply.Reload: %w", err)
		}
	}
	if it.upToDate && it.work == nil {
		applied := it.seen.Baseline.Desired.Pods
		if inputs, _ := decide.ReloadedFor(states, applied.Hash, applied.Reloaded); inputs == applied.Hash {
			return nil
		}
	}
	if err := r.members.open(it); err != nil {
		return err
	}
	before := it.work.want
	it.work.inputs = states
	err := it.work.annotateInputs()
	it.upToDate = it.upToDate && it.work.want == before
	return err
}

// annotateInputs gives the desired workload the annotations that follow from its inputs and from the live workload.
// It must be called again whenever the live workload is read again: the watch does not show a workload that
// was released, and yet its annotations say which data its pods have.
func (w *work) annotateInputs() error {
	if w.inputs == nil {
		return nil
	}
	oldInputs, oldReloaded := decide.ReloadedOn(w.live)
	if w.carryOver != nil && w.live == nil {
		oldInputs, oldReloaded = w.carryOver.Restarts.Inputs, w.carryOver.Restarts.Reloaded
	}
	inputs, reloaded := decide.ReloadedFor(w.inputs, oldInputs, oldReloaded)
	if have := w.want.Pods; have.Base != nil && have.Hash == inputs && have.Reloaded == reloaded {
		return nil
	}
	want, err := w.want.WithInputs(inputs, reloaded)
	if err == nil {
		w.want = want
	}
	return err
}

// ensureInputKey gives the record a key if a workload reloads from the Secret that owns it. The record must be
// stored before that workload is.
func (p *Pass) ensureInputKey() {
	owner, stored := p.memory.Set.Owner.ID, &p.inventory.Record
	readsOwner := func(it *item) bool { return it.reloads() && slices.Contains(it.entry.Summary.Pods.Inputs, owner) }
	needsKey := owner.GroupKind() == object.Secret && stored.InputKey == ""
	if needsKey && slices.ContainsFunc(p.members.desired, readsOwner) {
		stored.InputKey = rand.Text()
	}
}

func (r *reloads) stateOf(ctx context.Context, id object.ID) (state decide.InputState, err error) {
	state.ID = id
	if id == r.memory.Set.Owner.ID {
		state.Key = r.record.InputKey
	}
	state.Sum, err = r.sumOf(ctx, id)
	return state, err
}

// sumOf returns the sum of an input's data, or zero if it does not exist or has yet to be written.
func (r *reloads) sumOf(ctx context.Context, id object.ID) (object.DataSum, error) {
	it := r.members.byID[id]
	switch {
	case it == nil || !it.entry.Applied():
		return r.sumOutside(ctx, id)
	case !it.upToDate && (it.progress != decide.Done || it.contested) || !it.exists():
		return object.DataSum{}, nil
	case it.work != nil:
		live := it.work.live
		decode := func() (*unstructured.Unstructured, error) { return live, nil }
		return r.sum(id, live.GetUID(), live.GetResourceVersion(), decode)
	}
	return r.sum(id, it.snapshot.UID, it.snapshot.Version, it.snapshot.Decode)
}

func (r *reloads) sumOutside(ctx context.Context, id object.ID) (object.DataSum, error) {
	input, read := r.members.outsideInputs[id]
	if read {
		return input.Sum, nil
	}
	if err := r.engine.inputs(ctx).CheckDeclared(id.GroupKind()); err != nil {
		return object.DataSum{}, fmt.Errorf("its pods read %s, which the operator may not: %w", id, err)
	}
	found, err := r.engine.findInput(ctx, id)
	if found != nil {
		input.UID, input.Version = found.UID, found.Version
		decode := func() (*unstructured.Unstructured, error) { return decodeInput(found) }
		input.Sum, err = r.sum(id, input.UID, input.Version, decode)
	}
	if err == nil {
		r.members.outsideInputs = with(r.members.outsideInputs, id, input)
	}
	return input.Sum, err
}

// sum computes the sum of each version of an input only once. A dry run changes an input and not its
// version, so an input that the pass has written is always summed.
func (r *reloads) sum(
	id object.ID, uid types.UID, version string, decode func() (*unstructured.Unstructured, error),
) (object.DataSum, error) {
	if known := r.memory.Inputs[id]; known.UID == uid && known.Version == version && !r.members.wrote(id) {
		return known.Sum, nil
	}
	live, err := decode()
	if err != nil {
		return object.DataSum{}, err
	}
	sum := object.SumData(live)
	r.memory.Inputs = with(r.memory.Inputs, id, tracker.Input{UID: uid, Version: version, Sum: sum})
	return sum, nil
}

// stale returns the workloads that have had their turn before the pass wrote one of their inputs.
func (r *reloads) stale() (workloads []*item) {
	for _, it := range r.members.desired {
		writtenLater := func(id object.ID) bool {
			return r.members.wrote(id) && r.members.byID[id].rank.Compare(it.rank) >= 0
		}
		if it.reloads() && slices.ContainsFunc(it.entry.Summary.Pods.Inputs, writtenLater) {
			workloads = append(workloads, it)
		}
	}
	return workloads
}

// finish asks for another pass if a workload is stale, and forgets the inputs that no workload reads.
func (r *reloads) finish() {
	if len(r.stale()) > 0 {
		r.effects.wakeAfter(tracker.InputWritten, 0)
	}
	read := 0
	for _, it := range r.members.desired {
		if it.reloads() {
			read += len(it.entry.Summary.Pods.Inputs)
		}
	}
	if len(r.memory.Inputs) > read {
		r.memory.Inputs = nil
		r.effects.wakeAfter(tracker.Unfinished, 0)
	}
}
