package engine

import (
	"context"
	"slices"
	"unique"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
)

// A pass that takes no step is a function of three things: the objects that it is given,
// its owner, and what the watches hold of the set. So a pass that finds all three as the
// last one did repeats its outcomes, and need not go through the objects.

// repeatsIdlePass reports whether the last pass was idle, and had the same inputs as this one.
func (e *Engine) repeatsIdlePass(memory *tracker.Memory, owner client.Object, given desired.Given) bool {
	last := memory.Idle
	if last == nil || last.Given != hashWithOwner(given, owner) {
		return false
	}
	held, known := e.target.HashLabelled(last.Resources, memory.Set.Hash)
	return known && held == last.Held
}

// hashWithOwner also covers what the caller may have changed in the owner since reading it.
func hashWithOwner(given desired.Given, owner client.Object) same.Sum {
	return given.Sum().Then(same.Texts(owner.GetResourceVersion())).Then(same.Sum(owner.GetGeneration())).
		Then(same.Entries(owner.GetAnnotations())).Then(same.Texts(owner.GetFinalizers()...))
}

// asIdle returns what the next pass may repeat of this one. That is nil if this one has done
// something, or has depended on more, such as the time, a tracked read or a place among the rollouts.
func (p *Pass) asIdle(ctx context.Context, given desired.Given) *tracker.IdlePass {
	m := &p.members
	if m.stepped || len(m.candidates) > 0 || slices.ContainsFunc(m.desired, needsEveryPass) ||
		p.Rollout != "" || p.memory.InRolloutQueue || !p.inventory.AtRest(p.began) || ctx.Err() != nil {
		return nil
	}
	idle := &tracker.IdlePass{Given: hashWithOwner(given, p.owner), Held: m.held, Resources: m.resources, Outcomes: make([]tracker.IdleOutcome, len(m.desired))}
	for i, it := range m.desired {
		state := tracker.IdleState{Action: string(it.outcome.Action), Health: it.outcome.Health, Message: it.outcome.Message, Hook: it.outcome.Hook}
		idle.Outcomes[i] = tracker.IdleOutcome{ID: &it.entry.Summary.ID, State: unique.Make(state)}
	}
	return idle
}

func needsEveryPass(it *item) bool {
	return it.failure != nil || it.entry.Summary == nil || it.entry.Served != desired.ServedNow && !it.entry.Policy.Skipped() || it.reloads()
}

func repeatOutcomes(idle *tracker.IdlePass, yield func(*report.Outcome) bool) {
	var outcome report.Outcome
	for _, last := range idle.Outcomes {
		state := last.State.Value()
		outcome.ID, outcome.Action, outcome.Health, outcome.Message, outcome.Hook = *last.ID, report.Action(state.Action), state.Health, state.Message, state.Hook
		if !yield(&outcome) {
			return
		}
	}
}
