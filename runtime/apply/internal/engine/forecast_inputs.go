package engine

import (
	"context"
	"fmt"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// An inputChange says who changes the data of an input, compared with what a workload's pods were started with.
type inputChange int

const (
	inputUnchanged inputChange = iota
	inputChangedByUs
	inputChangedByOthers
)

// changedInputs returns the inputs whose data, once the set is written, would make a workload reload.
func (f forecaster) changedInputs(ctx context.Context, it *item) (ours []*item, theirs []object.ID, _ error) {
	recorded := it.recordedInputs()
	for _, id := range it.entry.Summary.Pods.Inputs {
		change, err := f.changeOf(ctx, id, recorded)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("apply.Reload: %w", err)
		case change == inputChangedByUs:
			ours = append(ours, f.members.byID[id])
		case change == inputChangedByOthers:
			theirs = append(theirs, id)
		}
	}
	return ours, theirs, nil
}

// changeOf compares an input with the sums that a workload has recorded. A repair is no
// change, since it restores the data that the pods were started with.
func (f forecaster) changeOf(ctx context.Context, id object.ID, recorded string) (inputChange, error) {
	state, err := f.reloads.stateOf(ctx, id)
	if err != nil {
		return inputUnchanged, err
	}
	member := f.members.byID[id]
	isInSet := member != nil && member.entry.Applied()
	if isInSet && !member.upToDate && member.phase == "" {
		forecast, err := f.try(ctx, member)
		if err != nil {
			return inputUnchanged, err
		}
		if forecast.Unknown {
			return f.changeOfContent(member)
		}
		state.Sum = forecast.Sum
	}
	switch {
	case !decide.Reloads(state, recorded):
		return inputUnchanged, nil
	case !isInSet:
		return inputChangedByOthers, nil
	}
	return f.whoChanges(member, state.Sum)
}

// changeOfContent stands in for a forecast that could not be made.
func (f forecaster) changeOfContent(input *item) (inputChange, error) {
	isNew, err := f.engine.hasNewContent(f.members, input)
	if isNew {
		return inputChangedByUs, err
	}
	return inputUnchanged, err
}

// whoChanges tells a user's edit of a member, which the set leaves as it is, from data that a build brings.
func (f forecaster) whoChanges(input *item, sum object.DataSum) (inputChange, error) {
	if err := f.members.open(input); err != nil {
		return inputUnchanged, err
	}
	live := input.work.live
	if live != nil && object.SumData(live) == sum && decide.HasOthersData(live, f.engine.config.Manager.Name) {
		return inputChangedByOthers, nil
	}
	return inputChangedByUs, nil
}
