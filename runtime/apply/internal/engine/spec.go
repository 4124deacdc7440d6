package engine

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
)

// A specChange is what has happened to an owner's spec since its set was last written whole.
type specChange int

const (
	specUnchanged specChange = iota
	// specScaled says that only the field of the scale subresource has changed. Restarts are still paced.
	specScaled
	// specEdited says that somebody has asked for the changes, so they are not paced.
	specEdited
)

// specChange compares the owner with its record.
func (p *Pass) specChange(ctx context.Context) (specChange, error) {
	stored := &p.inventory.Record
	switch {
	case stored.Generation == 0 || stored.Generation == decide.SpecGeneration(p.memory.Set.Owner.ID, p.owner):
		return specUnchanged, nil
	case stored.SpecSum == 0: // An earlier release wrote the record.
		return specEdited, nil
	}
	entries := p.owner.GetManagedFields()
	if len(entries) == 0 { // A cache has stripped them.
		owner, err := p.engine.owners.FetchMetadata(ctx, p.memory.Set.Owner.ID)
		if owner == nil {
			return specEdited, err
		}
		entries = owner.ManagedFields
	}
	field := decide.ScaledField(entries)
	if field == "" {
		return specEdited, nil
	}
	sum, err := p.specSum()
	if err != nil || !decide.OnlyScaled(stored.SpecSum, sum, field) {
		return specEdited, err
	}
	return specScaled, nil
}

func (p *Pass) specSum() (int64, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(p.owner)
	if err != nil {
		return 0, fmt.Errorf("read the owner's spec: %w", err)
	}
	return decide.SpecSum(content), nil
}

// recordSpec notes in the record that the set follows the owner's spec as it is now.
func (p *Pass) recordSpec() (err error) {
	stored := &p.inventory.Record
	stored.Generation, stored.SpecSum = decide.SpecGeneration(p.memory.Set.Owner.ID, p.owner), 0
	if stored.Generation != 0 {
		stored.SpecSum, err = p.specSum()
	}
	return err
}

// followScale gives the workloads of a queued set their new replicas, and nothing else that is new.
func (p *Pass) followScale(ctx context.Context, steps *runner) error {
	var workloads []*item
	for it := range p.members.workloads {
		if !it.isCandidate() && it.exists() && !it.upToDate {
			workloads = append(workloads, it)
		}
	}
	next := func(it *item, live *unstructured.Unstructured) decide.Step {
		return decide.FollowScale(p.memory.Set, it.work.want, live)
	}
	followed := true
	for _, e := range steps.followUp(ctx, workloads, next) {
		followed = followed && e.settled()
		outcome := &report.Outcome{ID: e.item.entry.ID, Action: report.Refused, Err: e.err}
		if e.sent != 0 {
			outcome.Action, outcome.Changes = report.Updated, drift.Diff(e.before, e.work.live)
		}
		if e.sent != 0 || e.err != nil {
			p.members.retired = append(p.members.retired, outcome)
		}
	}
	if !followed {
		return nil
	}
	return p.recordSpec()
}
