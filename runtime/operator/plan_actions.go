package operator

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
)

// ledgerOf returns a ledger with the notes of owners.
func (p *planner) ledgerOf(owners []*inputs.Object) *action.Ledger {
	ledger := action.NewLedger()
	if p.handler.Actions == nil {
		return ledger
	}
	for _, listed := range owners {
		owner := p.For.New()
		if err := listed.Into(owner); err == nil { // Otherwise the owner's own plan reports the error.
			ledger.Observe(owner, status.ExternalOf(owner))
		}
	}
	return ledger
}

// An actionPlan is what an owner's actions would do now.
type actionPlan struct {
	action.Preview
	stop   *report.Stop
	failed bool
}

// planActions polls, and takes no step.
func (p *planner) planActions(ctx context.Context, owner client.Object) actionPlan {
	var plan actionPlan
	outcome := p.procedure(ctx, owner, p.ledger, &plan.Preview).Run(ctx)
	if reason, message := whatIsLeft(pass.From(ctx).Inputs, outcome); reason != "" {
		plan.stop = &report.Stop{Reason: reason, Message: message}
	}
	plan.failed = outcome.Err != nil && !inputs.IsMissing(outcome.Err)
	return plan
}

func (a actionPlan) addTo(plan *report.Owner) { plan.AddActions(a.Steps, a.stop, a.failed) }

// planObjectsAndActions plans a living owner of a controller that has actions.
func (p *planner) planObjectsAndActions(ctx context.Context, id apply.ID, owner client.Object) report.Owner {
	stored := owner.DeepCopyObject().(client.Object)
	plan, ready := p.planObjects(ctx, id, owner)
	p.statusOf(owner).Set(ready)
	actions := p.planActions(ctx, owner)

	// The dependents lose their owner references when the owner notes its first resource outside the cluster.
	notes := p.statusOf(stored).External()
	if len(actions.Notes) > 0 && notes != nil && len(*notes) == 0 {
		*notes = actions.Notes
		plan, _ = p.planObjects(ctx, id, stored)
	}
	actions.addTo(&plan)
	return plan
}
