package action

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// unfinishedRetry is how often to look whether a call that has outlasted its context has returned.
const unfinishedRetry = 5 * time.Second

// A Controller is what a Runner needs of the controller that it works for.
type Controller interface {
	// Announce says in the owner's status that a step is about to be taken. trouble is what
	// was wrong at the step's last attempt, or nil.
	Announce(what string, trouble *StepError)
	// Hold makes the owner's deletion wait for the resources that it notes.
	Hold(ctx context.Context) error
	// Report tells people of an attempt.
	Report(ctx context.Context, attempt Attempt)
}

// An Attempt is a step that was taken.
type Attempt struct {
	What string
	// Type is Do, Patch or Delete, or Leave for a resource outside the cluster that is only no longer noted.
	Type string
	Err  error
	// Warns says that people should hear of it although it succeeded. Repeated says that it is backing off.
	Warns, Repeated bool
}

// A Runner is the Taker of a running controller, for one pass.
type Runner struct {
	Scope      pass.Scope
	Owner      client.Object
	Controller Controller
	// Trouble is set if a step that has succeeded keeps being asked for.
	Trouble *StepError

	history *history
	// versions has the resourceVersion that an earlier step of this pass left an object at.
	versions map[types.UID]string
}

// Admit implements Taker.
func (r *Runner) Admit(step Step) error {
	now := time.Now()
	if r.history == nil {
		r.history, r.versions = historyOf(r.Scope.Memory, r.Owner.GetGeneration(), now), map[types.UID]string{}
	}
	if r.history.isCalling() {
		r.Scope.Inputs.WakeAt(now.Add(unfinishedRetry), "an action", "it may have returned")
		return &StepError{r.history.lastCall, errors.New("it has not returned, although its context has ended")}
	}
	earlier := r.history.steps[step.Key]
	if pause := earlier.pause(now); pause > 0 {
		r.Scope.Inputs.WakeAt(now.Add(pause), "an action", "its backoff is over")
		return &StepError{step.Label, earlier.trouble}
	}
	return nil
}

// Take implements Taker.
func (r *Runner) Take(ctx context.Context, step Step) error {
	earlier := r.history.steps[step.Key]
	var trouble *StepError
	if earlier.trouble != nil {
		trouble = &StepError{step.Label, earlier.trouble}
	}
	r.Controller.Announce(step.What, trouble)

	err := r.commit(ctx, step)
	if err == nil {
		err = r.carryOut(ctx, step)
	}
	_, taken := errors.AsType[*TakenError](err)
	shuttingDown := err != nil && errors.Is(ctx.Err(), context.Canceled)
	if taken || endsProcedure(err) || shuttingDown { // None of these is a failure of the step.
		return err
	}

	err = r.Scope.Inputs.Sanitise(err)
	r.history.steps[step.Key] = earlier.then(err, time.Now())
	repeated := errors.Is(earlier.trouble, errAskedAgain)
	r.Controller.Report(ctx, Attempt{
		What: step.What, Type: step.typeName(), Err: err, Warns: step.warns, Repeated: repeated,
	})
	if err != nil {
		return &StepError{step.Label, err}
	}
	if repeated {
		r.Trouble = trouble
	}
	return nil
}

// commit stores the owner's status, and has the server confirm the owner. ctx ends when the lease is lost.
func (r *Runner) commit(ctx context.Context, step Step) (err error) {
	if step.note != nil {
		undo, noteErr := step.note()
		if noteErr != nil {
			return noteErr
		}
		defer func() {
			// After ErrOutdated the owner has the server's status already.
			if err != nil && !errors.Is(err, pass.ErrOutdated) {
				undo()
			}
		}()
		if err := r.Controller.Hold(ctx); err != nil {
			return err
		}
	}
	if err := r.Scope.Loop.Commit(ctx, r.Owner); err != nil {
		return err
	}
	if step.verify != nil {
		return step.verify(ctx)
	}
	return nil
}

func (r *Runner) carryOut(ctx context.Context, step Step) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case step.change != nil:
		return r.change(ctx, step.change)
	case step.call == nil:
		return nil
	}
	do := func(ctx context.Context) (struct{}, error) { return struct{}{}, step.call.do(ctx, r.Scope.Cluster) }
	_, returned, err := inputs.WaitOutside(ctx, r.Scope.Inputs, callLimit, do)
	r.history.lastCall, r.history.returned = step.Label, returned
	return err
}
