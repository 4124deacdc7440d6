package operator

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
)

// outdatedRetry is when a pass whose owner or input was outdated is repeated, unless a watch wakes the owner sooner.
const outdatedRetry = time.Second

// procedure returns the actions of owner in the pass of ctx.
func (c *core) procedure(
	ctx context.Context, owner client.Object, ledger *action.Ledger, taker action.Taker,
) *action.Procedure {
	ask := func(ctx context.Context) (actions []Action, err error) {
		err = c.settingStatus(ctx, owner, "the function "+c.For.GVK.Kind+"Actions", func() error {
			actions, err = c.handler.Actions(ctx, owner, c.reader(ctx))
			return err
		})
		return actions, err
	}
	scope := pass.From(ctx)
	return &action.Procedure{
		Owner: owner, Ask: ask, Rights: c.rights, Scheme: scope.Cluster.GetScheme(), Inputs: scope.Inputs,
		Notes: c.statusOf(owner).External, Ledger: ledger, Taker: taker,
	}
}

// followNotes is a predicate that passes every event, and keeps the ledger up to date with all owners.
// An owner's name is then known to be taken before that owner has had a pass.
func followNotes(ledger *action.Ledger) predicate.Predicate {
	observe := func(owner client.Object) bool {
		ledger.Observe(owner, status.ExternalOf(owner))
		return true
	}
	return predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return observe(e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool {
			if e.ObjectOld.GetUID() != e.ObjectNew.GetUID() {
				ledger.Forget(e.ObjectOld)
			}
			return observe(e.ObjectNew)
		},
		DeleteFunc: func(e event.DeleteEvent) bool {
			ledger.Forget(e.Object)
			return true
		},
	}
}

// act takes the owner's steps, and says in Ready what is left. The error is for the loop to retry.
func (p *ownerPass) act(ctx context.Context) (action.Outcome, error) {
	dry, err := dryrun.Enabled(ctx, pass.From(ctx).Cluster.GetClient(), p.For.GVK)
	if err != nil {
		return action.Outcome{Err: err}, err
	}
	run := p.takeSteps
	if dry {
		run = p.logSteps
	}
	outcome := run(ctx)
	return outcome, p.report(ctx, outcome)
}

func (p *ownerPass) takeSteps(ctx context.Context) action.Outcome {
	scope := pass.From(ctx)
	runner := &action.Runner{Scope: scope, Owner: p.owner, Controller: p}
	outcome := p.procedure(ctx, p.owner, p.ledger, runner).Run(ctx)
	switch {
	case outcome.Outdated:
		scope.Inputs.WakeAt(time.Now().Add(outdatedRetry), "an action", "what it was derived from has changed")
	case outcome.Stepped:
		scope.Inputs.WakeAt(time.Now(), "an action", "it has run")
	}
	if outcome.Err == nil && runner.Trouble != nil {
		outcome.Err = runner.Trouble
	}
	return outcome
}

// logSteps stands in for takeSteps under a manager that makes only dry runs.
func (p *ownerPass) logSteps(ctx context.Context) action.Outcome {
	var preview action.Preview
	outcome := p.procedure(ctx, p.owner, p.ledger, &preview).Run(ctx)
	for _, step := range preview.Steps {
		log.FromContext(ctx).Info("Would take an action", "action", step)
	}
	return outcome
}
