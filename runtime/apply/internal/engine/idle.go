package engine

import (
	"context"
	"slices"
	"unique"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// A pass that takes no step is a function of four things: the objects that it is given, its
// owner, what the watches hold of the set, and the inputs and volume claims that it reads. So a pass
// that finds all four as the last one did repeats its outcomes, and need not go through the objects.

// repeatsIdlePass reports whether the last pass was idle, and had the same inputs as this one.
func (e *Engine) repeatsIdlePass(
	ctx context.Context, memory *tracker.Memory, owner client.Object, given desired.Given,
) bool {
	last := memory.Idle
	if last == nil || last.Given != hashWithOwner(given, owner) || last.ReadBack != e.hashReadBack(ctx, last.Outcomes) {
		return false
	}
	held, known := e.target.HashLabelled(last.Resources, memory.Set.Hash)
	return known && held == last.Held && !slices.ContainsFunc(last.Reads, func(read tracker.Read) bool {
		// This also keeps the owner subscribed to the input.
		found, err := e.findInputs(ctx, read)
		return err != nil || versionOf(found) != read.Version
	})
}

// hashWithOwner also covers what the caller may have changed in the owner since reading it.
func hashWithOwner(given desired.Given, owner client.Object) same.Sum {
	return given.Sum().Then(same.Texts(owner.GetResourceVersion())).Then(same.Sum(owner.GetGeneration())).
		Then(same.Entries(owner.GetAnnotations())).Then(same.Texts(owner.GetFinalizers()...))
}

// hashReadBack stands for the set's Secrets that the handler has read, which makes them irreplaceable.
func (e *Engine) hashReadBack(ctx context.Context, outcomes []tracker.IdleOutcome) (sum same.Sum) {
	for _, outcome := range outcomes {
		if id := outcome.ID; id.GroupKind() == object.Secret && e.wasRead(ctx, *id) {
			sum = sum.Then(same.Texts(id.Namespace, id.Name))
		}
	}
	return sum
}

// asIdle returns what the next pass may repeat. That is nil if this pass has done
// something, or has depended on more, such as the time or a place among the rollouts.
func (p *Pass) asIdle(ctx context.Context, given desired.Given) *tracker.IdlePass {
	m := &p.members
	if m.stepped || len(m.candidates) > 0 || slices.ContainsFunc(m.desired, needsEveryPass) ||
		p.Rollout != "" || p.memory.InRolloutQueue || !p.inventory.AtRest(p.began) || ctx.Err() != nil {
		return nil
	}
	idle := &tracker.IdlePass{
		Given: hashWithOwner(given, p.owner), Held: m.held, Resources: m.resources, Reads: m.claimReads,
		Outcomes: make([]tracker.IdleOutcome, len(m.desired)),
	}
	for id, input := range m.outsideInputs {
		idle.Reads = append(idle.Reads, tracker.Read{ID: id, Version: input.Version})
	}
	for i, it := range m.desired {
		state := tracker.IdleState{
			Action: string(it.outcome.Action), Health: it.outcome.Health,
			Message: it.outcome.Message, Hook: it.outcome.Hook,
		}
		idle.Outcomes[i] = tracker.IdleOutcome{ID: &it.entry.Summary.ID, State: unique.Make(state)}
	}
	idle.ReadBack = p.engine.hashReadBack(ctx, idle.Outcomes)
	return idle
}

// needsEveryPass reports whether an item keeps a pass from being repeated. An item that has not had
// its turn does, because a plan that looks ahead would give it one.
func needsEveryPass(it *item) bool {
	if it.failure != nil || it.entry.Summary == nil || !it.reached {
		return true
	}
	return it.entry.Served != desired.ServedNow && !it.entry.Policy.Skipped()
}

func repeatOutcomes(idle *tracker.IdlePass, yield func(*report.Outcome) bool) {
	var outcome report.Outcome
	for _, last := range idle.Outcomes {
		state := last.State.Value()
		outcome.ID, outcome.Action, outcome.Hook = *last.ID, report.Action(state.Action), state.Hook
		outcome.Health, outcome.Message = state.Health, state.Message
		if !yield(&outcome) {
			return
		}
	}
}
