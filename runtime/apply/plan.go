package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/engine"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A Plan is the [Result] that a pass would have if it ran now.
type Plan Result

// PlanAhead is [Applier.Plan] for all the passes that it takes to write the set. It goes on as if
// the set had its place among the rollouts, every hook succeeded and every wave became healthy.
// Each outcome's Step says how many of those waits come before it. owner may have changes that are not stored yet.
func (a *Applier) PlanAhead(ctx context.Context, owner client.Object, desired ...client.Object) (Plan, error) {
	result := a.run(ctx, owner, engine.LookAhead, func(pass *engine.Pass) error { return pass.Apply(ctx, desired) })
	return Plan(result), result.Err
}

// PlanProtect says what [Applier.Protect] would do, and writes nothing.
func (a *Applier) PlanProtect(ctx context.Context, owner client.Object) (Plan, error) {
	result := a.run(ctx, owner, engine.DryRun, func(pass *engine.Pass) error { return pass.Protect(ctx) })
	return Plan(result), result.Err
}

// Queue takes the plans of several owners, each of which was made as if no other owner were about to take
// a place among the rollouts. It gives the free places to the first plans, and marks the others [RolloutQueued].
func (a *Applier) Queue(plans []*Plan) {
	starting := slices.DeleteFunc(slices.Clone(plans), func(plan *Plan) bool { return plan.Rollout != RolloutStarting })
	inputs := make([]object.ID, len(starting))
	for i, plan := range starting {
		inputs[i] = object.ID(plan.RolloutInput)
	}
	for i, admitted := range a.engine.Admissions(inputs) {
		if !admitted {
			starting[i].Rollout = RolloutQueued
		}
	}
}

// Writes reports whether the pass would write to any object.
func (p Plan) Writes() bool {
	return slices.ContainsFunc(p.Objects, func(o Outcome) bool { return o.Action.writes() })
}

var verbs = map[Action]string{
	Created: "+ create", Updated: "~ update", Recreated: "! recreate", Deleted: "- delete", Released: "> release",
	Skipped: "  skip", Waiting: "  hold", Contested: "  hold", Refused: "x refuse",
}

// String lists each object that would not stay as it is, with its changed fields.
// After each step it says what the pass would wait for.
func (p Plan) String() string {
	var text strings.Builder
	start := 0
	for i, outcome := range p.Objects {
		if outcome.Step > p.Objects[start].Step {
			writeVerdict(&text, Result{Objects: p.Objects[start:i]})
			start = i
		}
		writeOutcome(&text, outcome)
	}
	if text.Len() == 0 && p.Err == nil && !p.Paused {
		text.WriteString("no changes\n")
	}
	last := Result(p)
	last.Objects = p.Objects[start:]
	if !slices.ContainsFunc(p.Objects, func(o Outcome) bool { return o.Action == Waiting }) {
		last.Rollout = "" // The plan has looked past the queue.
	}
	writeVerdict(&text, last)
	return text.String()
}

func writeOutcome(text *strings.Builder, o Outcome) {
	verb := verbs[o.Action]
	if object.Phase(o.Hook).Runs() && (o.Action == Created || o.Action == Recreated) {
		verb = "* run " + string(o.Hook) + " hook"
	}
	if verb == "" {
		return
	}
	fmt.Fprintf(text, "%s %s", verb, o.ID)
	if o.Message != "" && (o.Action == Released || !o.Action.writes()) {
		fmt.Fprintf(text, " (%s)", o.Message)
	}
	text.WriteByte('\n')
	for _, change := range o.Changes {
		from, to := cmp.Or(change.From, "(none)"), cmp.Or(change.To, "(removed)")
		fmt.Fprintf(text, "    %s: %s -> %s\n", change.Path, from, to)
	}
}

func writeVerdict(text *strings.Builder, result Result) {
	if reason, message := result.verdict(); reason != ReasonReady {
		fmt.Fprintf(text, "then %s: %s\n", reason, message)
	}
}
