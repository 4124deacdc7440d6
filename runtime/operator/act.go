package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/action"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
)

// outdatedRetry is when a pass whose owner or input was outdated is repeated, unless a watch wakes the owner sooner.
const outdatedRetry = time.Second

// procedure returns the actions of owner in the pass of ctx.
func (c *core) procedure(
	ctx context.Context, owner client.Object, scheme *runtime.Scheme, ledger *action.Ledger, taker action.Taker,
) *action.Procedure {
	ask := func(ctx context.Context) (actions []Action, err error) {
		err = recovering(ctx, "the function "+c.For.GVK.Kind+"Actions", func() error {
			actions, err = c.handler.Actions(ctx, owner, c.reader(ctx))
			return err
		})
		return actions, err
	}
	return &action.Procedure{
		Owner: owner, Ask: ask, Rights: c.rights, Scheme: scheme, Inputs: pass.From(ctx).Inputs,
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
	scope := pass.From(ctx)
	runner := &action.Runner{Scope: scope, Owner: p.owner, Controller: p}
	var taker action.Taker = runner
	dry, err := dryrun.Enabled(ctx, scope.Cluster.GetClient(), p.For.GVK)
	if err != nil {
		return action.Outcome{Err: err}, err
	}
	if dry {
		taker = &action.Preview{}
	}
	outcome := p.procedure(ctx, p.owner, scope.Cluster.GetScheme(), p.ledger, taker).Run(ctx)

	switch {
	case dry:
	case outcome.Outdated:
		scope.Inputs.WakeAt(time.Now().Add(outdatedRetry), "an action", "what it was derived from has changed")
	case outcome.Stepped:
		scope.Inputs.WakeAt(time.Now(), "an action", "it has run")
	}
	if outcome.Err == nil && runner.Trouble != nil {
		outcome.Err = runner.Trouble
	}
	return outcome, p.report(ctx, outcome)
}

// report sets Ready from the outcome of the actions, and returns the error that the loop is to retry.
func (p *ownerPass) report(ctx context.Context, outcome action.Outcome) error {
	err := pass.From(ctx).Inputs.Sanitise(outcome.Err)
	if err != nil && p.owner.GetDeletionTimestamp() != nil {
		err = fmt.Errorf("%w; to let the owner go and leave its resources, set its annotation %s to true",
			err, apply.SkipDeleteHooksAnnotation)
	}

	_, taken := errors.AsType[*action.TakenError](err)
	step, stepFailed := errors.AsType[*action.StepError](err)
	switch {
	case inputs.IsMissing(err):
		p.setUnlessFailed(ReasonInputMissing, err.Error())
	case taken:
		p.warn(ctx, apply.ReasonNameTaken, "", err)
		p.setUnlessFailed(apply.ReasonNameTaken, err.Error())
	case stepFailed:
		p.warn(ctx, ReasonActionFailed, step.What, err)
		p.setUnlessFailed(ReasonActionFailed, err.Error())
	case err != nil:
		p.warn(ctx, ReasonActionFailed, "", err)
		p.setUnlessFailed(ReasonActionFailed, err.Error())
		return err
	case outcome.WaitReason != "":
		p.setUnlessFailed(outcome.WaitReason, outcome.WaitMessage)
	case outcome.Outdated:
		p.keepWarnings()
		p.setUnlessFailed(apply.ReasonProgressing, "the actions are being worked out again")
	}
	return nil
}
