package engine

import (
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/rollout"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// A rolloutGroup is the engines that take their places among the paced rollouts from one queue.
// It needs no lock, since all of them are made before any is used.
type rolloutGroup struct {
	*rollout.Queue
	engines []*Engine
}

// joinRolloutGroup adds e to the group that shared stands for. If shared is nil, e has a group to itself.
func joinRolloutGroup(e *Engine, shared *pass.RolloutGroup) *rolloutGroup {
	if shared == nil {
		shared = &pass.RolloutGroup{}
	}
	group, exists := shared.State.(*rolloutGroup)
	if !exists {
		group = &rolloutGroup{}
		group.Queue = rollout.New(rollout.Options{
			Pacing: e.config.Pacing, Marked: group.marked, Wake: group.wake, Report: e.reporter.Rollouts,
		})
		shared.State = group
	}
	group.engines = append(group.engines, e)
	return group
}

// marked repeats a workload that several engines watch.
func (g *rolloutGroup) marked() (marked []decide.MarkedWorkload) {
	for _, e := range g.engines {
		marked = append(marked, e.target.Marked()...)
	}
	return marked
}

// wake asks every engine, and only one that has a loop for the owner's kind acts.
func (g *rolloutGroup) wake(owner object.ID) {
	for _, e := range g.engines {
		e.tracker.WakeAfter(owner, tracker.PlaceFree, 0)
	}
}
