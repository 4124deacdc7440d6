package action

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/redact"
)

// unfinishedRetry is how often to look whether a call that has outlasted its context has returned.
const unfinishedRetry = 5 * time.Second

// A StepError says why a step has failed or is held back. The runner has seen to another try.
type StepError struct {
	What string
	Err  error
}

func (e *StepError) Error() string { return e.What + ": " + e.Err.Error() }
func (e *StepError) Unwrap() error { return e.Err }

// A Controller is what a Runner needs of the controller that it works for.
type Controller interface {
	// Announce says in the owner's status that a step is about to be taken. trouble is the step's last, or nil.
	Announce(what string, trouble *StepError)
	// Hold gives the owner the finalizer that its notes call for.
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
		return &StepError{r.history.unfinished, errors.New("it has not returned, although its context has ended")}
	}
	earlier := r.history.steps[step.What]
	if pause := earlier.pause(now); pause > 0 {
		r.Scope.Inputs.WakeAt(now.Add(pause), "an action", "its backoff is over")
		return &StepError{step.What, earlier.trouble}
	}
	return nil
}

// Take implements Taker.
func (r *Runner) Take(ctx context.Context, step Step) error {
	earlier := r.history.steps[step.What]
	var trouble *StepError
	if earlier.trouble != nil {
		trouble = &StepError{step.What, earlier.trouble}
	}
	r.Controller.Announce(step.What, trouble)

	err := r.commit(ctx, step)
	if err == nil {
		err = r.carryOut(ctx, step)
	}
	if _, taken := errors.AsType[*TakenError](err); taken || endsProcedure(err) || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}

	err = r.Scope.Inputs.Sanitise(err)
	r.history.steps[step.What] = earlier.then(err, time.Now())
	repeated := errors.Is(earlier.trouble, errAskedAgain)
	r.Controller.Report(ctx, Attempt{What: step.What, Type: step.typeName(), Err: err, Warns: step.warns, Repeated: repeated})
	if err != nil {
		return &StepError{step.What, err}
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
			if err != nil && !errors.Is(err, pass.ErrOutdated) { // Otherwise the owner has the server's status already.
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
		return step.verify()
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
	r.history.unfinished, r.history.returned = step.What, returned
	return err
}

func (r *Runner) change(ctx context.Context, c *change) error {
	kind, err := apiutil.GVKForObject(c.object, r.Scope.Cluster.GetScheme())
	if err != nil {
		return err
	}
	uid := c.object.GetUID()
	if r.versions[uid] == "" {
		r.versions[uid] = c.object.GetResourceVersion()
	}
	// The answers are not decoded whole, since an object of the kind need not fit its Go type.
	target := &metav1.PartialObjectMetadata{}
	target.SetGroupVersionKind(kind)
	target.SetNamespace(c.object.GetNamespace())
	target.SetName(c.object.GetName())

	from := r.versions[uid]
	err = r.send(ctx, c, target)
	r.Scope.Inputs.Wrote(kind.GroupKind(), client.ObjectKeyFromObject(c.object), from, r.versions[uid])
	if apierrors.IsConflict(err) || discovery.IsGone(err) || isOtherUID(err) {
		return errInputChanged
	}
	return redact.Error(kind.GroupKind(), err)
}

func (r *Runner) send(ctx context.Context, c *change, target *metav1.PartialObjectMetadata) error {
	writer, uid, kind := r.Scope.Cluster.GetClient(), c.object.GetUID(), target.GroupVersionKind()
	if c.deletes {
		// A Job's default is to leave its pods behind.
		return writer.Delete(ctx, target, client.Preconditions{UID: &uid, ResourceVersion: new(r.versions[uid])},
			client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	patch := func(content map[string]any, send func(client.Patch) error) error {
		if len(content) == 0 {
			return nil
		}
		data, err := c.lockedTo(r.versions[uid], content)
		if err != nil {
			return err
		}
		if err := send(client.RawPatch(c.patchType, data)); err != nil {
			return err
		}
		r.versions[uid] = target.GetResourceVersion()
		target.SetGroupVersionKind(kind)
		return nil
	}
	if err := patch(c.main, func(p client.Patch) error { return writer.Patch(ctx, target, p) }); err != nil {
		return err
	}
	return patch(c.status, func(p client.Patch) error { return writer.Status().Patch(ctx, target, p) })
}

// isOtherUID reports whether the server refused a patch because another object has the name now.
func isOtherUID(err error) bool {
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return cause.Field == "metadata.uid"
}

func (s Step) typeName() string {
	switch {
	case s.call != nil:
		return "Do"
	case s.change == nil:
		return "Leave"
	case s.change.deletes:
		return "Delete"
	}
	return "Patch"
}
