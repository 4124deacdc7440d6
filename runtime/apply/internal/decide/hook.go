package decide

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// ErrHookFailed is returned for as long as a hook's latest run has failed.
var ErrHookFailed = errors.New("the hook failed")

var errEarlierRun = errors.New("an earlier run is still there: delete it, or add the delete policy BeforeHookCreation")

// HookError returns the error for a hook whose run has failed.
func HookError(run record.Run) error {
	return terminal.Mark(fmt.Errorf("%w: %s; to run it again, set the owner's annotation %s to a new value",
		ErrHookFailed, run.Reason, wellknown.RetryAnnotation))
}

// executes reports whether live is the object of run. A terminating object does not count for a
// run that is not on record, since it is then left over from an earlier life of the set.
func executes(live *unstructured.Unstructured, run record.Run) bool {
	if live == nil || object.Annotation(live, wellknown.DigestAnnotation) != run.ID {
		return false
	}
	return run.State != "" || !object.Terminating(live)
}

func isJobOrPod(id object.ID) bool {
	return id.GroupKind() == object.Job || id.GroupKind() == object.Pod
}

// runHook follows the due run, and starts it if there is no sign that it has ever started.
func runHook(o Object) Step {
	o.Result = rulesOf(o.Desired.Policy).result(o.Desired.ID, o.Result)
	vanished := o.Vanished != nil && executes(o.Vanished.Object, o.Run)
	switch {
	case executes(o.Live, o.Run) && o.History.Sent == 0 && SecretChanged(o.Desired, o.Live, o.Set.Manager.Name):
		return updateRun(o)
	case executes(o.Live, o.Run):
		step := update(o)
		step.Run = advance(o.Run, o.Result, object.Terminating(o.Live))
		return step
	case o.Run.State == "" && !vanished, o.History.Did(Deleted):
		return startHook(o)
	case o.Run.Finished():
		return Step{Kind: None, Run: o.Run}
	case o.Live == nil && !o.History.Refetched: // It may only have lost our label.
		return ask(Refetch)
	case vanished:
		return Step{Kind: None, Run: advance(o.Run, o.Vanished.Result, true)}
	}
	return Step{Kind: None, Run: advance(o.Run, health.Report{}, true)}
}

// SecretChanged reports whether the hook want is a Secret with other values than those that manager
// applied to live. No digest shows that, since none may depend on a Secret's values.
func SecretChanged(want *desired.Object, live *unstructured.Unstructured, manager string) bool {
	policy := want.Policy
	if want.ID.GroupKind() != object.Secret || policy.Hook == "" || policy.HookKey != "" || policy.CreateOnly {
		return false
	}
	return appliedOtherValues(want, live, manager)
}

// startHook creates the object before the run is recorded. The object is then the
// evidence, so a crash between the two neither loses the run nor repeats it.
func startHook(o Object) Step {
	switch {
	case o.History.Did(Created | Applied | Marked):
		return refuse(fmt.Errorf("it was written without its annotation %s, which a webhook may have removed",
			wellknown.DigestAnnotation))
	case o.Live == nil:
		step := create(o, o.Desired.WithDigest(o.Run.ID))
		step.Confirm = ConfirmInPass // A record that lags would run the hook twice.
		return step
	case object.Terminating(o.Live):
		return Step{Kind: Wait, Reason: "its earlier run has yet to go"}
	}
	step := replaceRun(o)
	replaced := Conflict{Path: "its run"}
	switch {
	case !o.Displaced || step.Final():
		return step
	case o.Result.State == health.Progressing:
		return Step{Kind: Wait, Reason: replaced.String(), Contested: true}
	default:
		return o.repairing(replaced, step)
	}
}

// replaceRun makes way for the due run, or turns the live object into it.
func replaceRun(o Object) Step {
	hook, policy := o.Desired.ID, o.Desired.Policy
	// An ordinary object that shares the hook's name is no earlier run.
	followsNamesake := rulesOf(policy).sharesName() && object.Annotation(o.Live, wellknown.HookAnnotation) == "" &&
		o.Set.Proves(o.Live)
	makesWay := len(policy.HookDelete) == 0 || slices.Contains(policy.HookDelete, object.BeforeHookCreation) ||
		followsNamesake
	switch {
	case policy.CreateOnly && !isJobOrPod(hook):
		edit := restoredMarks(o)
		edit.Annotate(wellknown.DigestAnnotation, &o.Run.ID)
		return patch(Marked, o.Set.Manager.Name, edit)
	case o.Desired.NeededBy == object.NeededByData: // A crash between a delete and a create would lose its values.
		return updateRun(o)
	case o.Desired.Kept && rulesOf(policy).updatesKept(hook):
		return updateRun(o)
	case !makesWay && !IsSupportHook(o.Desired.Summary) && !o.FollowsOwnRun:
		return refuse(errEarlierRun)
	}
	return deleteRun(o)
}

// updateRun applies a hook that runs nothing itself over its live object.
func updateRun(o Object) Step {
	switch err := o.History.Refusal; {
	case err == nil:
		body := applyBody(o.Desired, o.Live, o.Set.Manager.Name)
		object.Annotate(body, wellknown.DigestAnnotation, o.Run.ID)
		return Step{Kind: Update, Write: Applied, Body: body}
	case refusal.InvalidFields(err) == nil || o.Desired.Kept:
		return refuse(err)
	}
	if step, proven := proveCreatable(o, o.History.Refusal, o.Desired.Content); !proven {
		return step
	}
	return deleteRun(o)
}

func deleteRun(o Object) Step {
	// A run that was orphaned or restored from a backup has our marks, and no owner reference.
	adopted := !o.Set.Proves(o.Live) && !o.Set.Released(o.Live)
	if reason := keepsRun(o.Set, o.Desired.Summary, o.Live, adopted); reason != "" {
		return refuse(errors.New("an earlier run is still there, and is not deleted because " + reason))
	}
	return destroy(Delete)
}

// keepsRun says why the object of a hook's run must not be deleted, or returns "".
func keepsRun(set ownership.Set, hook *desired.Summary, live *unstructured.Unstructured, needsReference bool) string {
	policy := ownership.LivePolicy(live)
	if hook.Policy.Keep && rulesOf(hook.Policy).deletesKept(hook.ID) {
		policy.Keep, needsReference = false, false
	}
	return protection(set, live, policy, needsReference)
}
