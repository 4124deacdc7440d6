package engine

import (
	"context"
	"slices"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
)

// Outcomes yields the outcomes of the desired objects in the order of writing, and then of the objects
// that leave. Each is valid until the next.
func (p *Pass) Outcomes(yield func(*report.Outcome) bool) {
	if p.repeated {
		repeatOutcomes(p.idle, yield)
		return
	}
	yieldAll := func(outcomes []*report.Outcome) bool {
		return !slices.ContainsFunc(outcomes, func(outcome *report.Outcome) bool { return !yield(outcome) })
	}
	for _, items := range [][]*item{p.members.desired, p.members.candidates} {
		for _, it := range items {
			if it.work != nil && !yieldAll(it.work.claims) {
				return
			}
			if !yield(&it.outcome) {
				return
			}
		}
	}
	yieldAll(p.members.retired)
}

// Size returns about how many outcomes there are.
func (p *Pass) Size() int {
	if p.repeated {
		return len(p.idle.Outcomes)
	}
	return len(p.members.desired) + len(p.members.candidates) + len(p.members.retired)
}

// Report tells of the pass in metrics and, if it wrote, in the log and in Events.
func (p *Pass) Report(ctx context.Context) {
	p.effects.took(time.Since(p.began))
	if p.idle == nil {
		p.effects.tell(ctx, p.Outcomes)
	}
}

// Warn records a warning Event once, and not in every pass that finds the trouble still
// there. An empty note says that it is over.
func (p *Pass) Warn(ctx context.Context, reason, note string) {
	if ctx.Err() != nil {
		return
	}
	if note != "" && note != p.memory.Warning {
		p.effects.warn(reason, note)
	}
	p.memory.Warning = note
}
