package action

import (
	"context"
	"errors"
	"fmt"
	"reflect"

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

// A Taker takes the steps of a procedure.
type Taker interface {
	// Admit returns why a step cannot be taken now, or nil.
	Admit(Step) error
	// Take takes a step that was admitted.
	Take(context.Context, Step) error
}

// A Step is one change to the world.
type Step struct {
	// What says what the step does, and tells it from the owner's other steps.
	What string

	// One of these is set, unless the step only changes notes.
	call   *call
	change *change
	// note, if set, changes the owner's status before the server confirms the owner. It returns how to undo that.
	note func() (undo func(), err error)
	// verify, if set, checks the status that the server has stored.
	verify func() error
	// warns says that people should hear of the step.
	warns bool
}

// An Outcome says what is left of a procedure. The zero Outcome is nothing.
type Outcome struct {
	// Err is the first failure. It is a *StepError, a *TakenError, or the error of the author's function or of a Check.
	Err error
	// WaitReason and WaitMessage are those of the Wait at which the procedure has ended.
	WaitReason, WaitMessage string
	// Stepped says that a step was taken or tried, so the function has to be asked again.
	Stepped bool
	// Outdated says that something which the actions were derived from has changed. Another pass follows.
	Outdated bool
	// Synced are the Kinds of the Syncs that the procedure has come to.
	Synced []string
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
		outcome.Stepped = p.stepped
		askAgain := errors.Is(outcome.Err, errOldAnswers)
		if !askAgain && !errors.Is(outcome.Err, errInputChanged) && !errors.Is(outcome.Err, pass.ErrOutdated) {
			return outcome
		}
		// What the function has noted in the status was derived from the same old news.
		if !p.stepped && !errors.Is(outcome.Err, pass.ErrOutdated) {
			reflect.ValueOf(p.Owner).Elem().Set(reflect.ValueOf(before.DeepCopyObject()).Elem())
		}
		if p.stepped || !askAgain {
			return Outcome{Outdated: true, Stepped: p.stepped}
		}
	}
}

func (p *Procedure) attempt(ctx context.Context) (outcome Outcome) {
	actions, err := p.Ask(ctx)
	if err != nil {
		return Outcome{Err: err}
	}
	if err := p.Rights.check(p.Scheme, p.Owner, actions); err != nil {
		return Outcome{Err: terminal.Mark(err)}
	}

	for _, a := range actions {
		var err error
		switch {
		case a.sync != nil:
			outcome.Synced = append(outcome.Synced, a.sync.Kind)
			err = p.sync(ctx, a.sync)
		case a == Action{} || a.wait == nil && p.terminating():
		case outcome.Err != nil: // A Sync has failed, and only the Syncs that directly follow it go on.
			return outcome
		case a.wait != nil:
			outcome.WaitReason, outcome.WaitMessage = a.wait.reason, p.Inputs.Redact(a.wait.message)
			return outcome
		default:
			err = p.take(ctx, Step{What: a.String(), call: a.call, change: a.change})
		}
		if endsProcedure(err) || err != nil && a.sync == nil {
			outcome.Err = err
			return outcome
		}
		if outcome.Err == nil {
			outcome.Err = err
		}
	}
	return outcome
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

// A Preview is the Taker of a plan.
type Preview struct {
	// Steps says what each step would do.
	Steps []string
}

// Admit implements Taker.
func (*Preview) Admit(Step) error { return nil }

// Take implements Taker.
func (p *Preview) Take(_ context.Context, step Step) error {
	p.Steps = append(p.Steps, step.What)
	return nil
}
