package operator

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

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

// addActions adds the steps that the owner's actions would take now. It polls, and takes no step.
func (p *planner) addActions(ctx context.Context, plan *report.Owner, owner client.Object) {
	var preview action.Preview
	outcome := p.procedure(ctx, owner, p.ledger, &preview).Run(ctx)
	var stop *report.Stop
	if reason, message := whatIsLeft(pass.From(ctx).Inputs, outcome); reason != "" {
		stop = &report.Stop{Reason: reason, Message: message}
	}
	plan.AddActions(preview.Steps, stop, outcome.Err != nil && !inputs.IsMissing(outcome.Err))
}
