package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A Procedure is the actions of one owner in one pass.
type Procedure struct {
	Owner client.Object
	// Ask calls the author's function, which may set the status of Owner.
	Ask    func(context.Context) ([]Action, error)
	Rights Rights
	Scheme *runtime.Scheme
	Inputs *inputs.Inputs
	// Notes returns the owner's Status.External, or nil if its Go type has none.
	Notes  func() *map[string][]string
	Ledger *Ledger
	Taker  Taker

	// stepped says that the taker has been given a step, and has not held it back.
	stepped bool
}

// An Outcome says what is left of a procedure. The zero Outcome is nothing.
type Outcome struct {
	// Err is the first failure: a *StepError, a *TakenError, or the error of the author's function or of a Check.
	Err error
	// WaitReason and WaitMessage come from the Wait at which the procedure has ended.
	WaitReason, WaitMessage string
	// Stepped says that a step was taken or tried, so the function has to be asked again.
	Stepped bool
	// Outdated says that something which the actions were derived from has changed. Another pass follows.
	Outdated bool
}

// errOldAnswers says that a step is due, and that the function's answers must be fresh first.
var errOldAnswers = errors.New("an answer is from an earlier pass")

// Run asks for the actions, and takes their steps in order until one fails or an action is a Wait.
// For a terminating owner it takes only the steps of Syncs, with nothing wanted.
func (p *Procedure) Run(ctx context.Context) Outcome {
	p.Inputs.BeginActing()
	p.Ledger.keep(p.Owner, p.noted())
	before := p.Owner.DeepCopyObject()
	for {
		outcome := p.attempt(ctx)
		switch {
		case !endsProcedure(outcome.Err):
			outcome.Stepped = p.stepped
			return outcome
		case p.stepped: // The owner has the status that the server has.
			return Outcome{Outdated: true, Stepped: true}
		}
		// What the function has set in the status was derived from the same old news.
		reflect.ValueOf(p.Owner).Elem().Set(reflect.ValueOf(before.DeepCopyObject()).Elem())
		if !errors.Is(outcome.Err, errOldAnswers) {
			return Outcome{Outdated: true}
		}
	}
}

// attempt asks for the actions once, and takes their steps.
func (p *Procedure) attempt(ctx context.Context) (outcome Outcome) {
	actions, err := p.Ask(ctx)
	if err != nil {
		return Outcome{Err: err}
	}
	if err := p.Rights.check(p.Scheme, p.Owner, actions); err != nil {
		return Outcome{Err: terminal.Mark(err)}
	}

	for _, a := range slices.DeleteFunc(slices.Clone(actions), p.skips) {
		switch {
		case a.sync != nil:
			err := p.sync(ctx, a.sync)
			if endsProcedure(err) {
				return Outcome{Err: err}
			}
			outcome.Err = cmp.Or(outcome.Err, err)
		case outcome.Err != nil: // A Sync has failed, and only the Syncs that directly follow it go on.
			return outcome
		case a.wait != nil:
			outcome.WaitReason, outcome.WaitMessage = a.wait.reason, p.Inputs.Redact(a.wait.message)
			return outcome
		default:
			outcome.Err = p.take(ctx, a.step())
			if outcome.Err != nil {
				return outcome
			}
		}
	}
	return outcome
}

// skips reports whether a is nothing, or is a step that a terminating owner does not take.
func (p *Procedure) skips(a Action) bool {
	isStep := a.call != nil || a.change != nil
	return a == Action{} || isStep && p.terminating()
}

func (p *Procedure) terminating() bool { return p.Owner.GetDeletionTimestamp() != nil }

// errInputChanged says that an object is no longer as the function read it.
var errInputChanged = errors.New("an object has changed since it was read")

// endsProcedure reports whether err says that no further step may be derived from what the function returned.
func endsProcedure(err error) bool {
	return errors.Is(err, errOldAnswers) || errors.Is(err, errInputChanged) || errors.Is(err, pass.ErrOutdated)
}

// take gives a step to the taker, if it was derived from fresh answers.
func (p *Procedure) take(ctx context.Context, step Step) error {
	step.What = p.Inputs.Redact(step.What)
	if err := p.Taker.Admit(step); err != nil {
		return err
	}
	if p.Inputs.DiscardOldAnswers() {
		return errOldAnswers
	}
	outlived, err := p.Inputs.AnswersOutlivedAnObject(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", step.What, err)
	}
	defer p.Inputs.DiscardAnswers()
	if outlived {
		return errInputChanged
	}
	p.stepped = true
	return p.Taker.Take(ctx, step)
}
