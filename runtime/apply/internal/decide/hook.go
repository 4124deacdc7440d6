package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// ErrHookFailed is returned for as long as a hook's latest run has failed.
var ErrHookFailed = errors.New("the hook failed")

// HookError returns the error for a hook whose run has failed.
func HookError(run record.Run) error {
	return terminal.Mark(fmt.Errorf("%w: %s; to run it again, set the owner's annotation %s to a new value", ErrHookFailed, run.Reason, object.RetryAnnotation))
}

// DueRun returns the run that an object of owner needs, given its last run. It runs again
// when its key changes, or without one its content, and for each new list of occasions.
// A run that has yet to start has no State.
func DueRun(owner metav1.Object, of *desired.Summary, last record.Run, occasions ...string) record.Run {
	content := object.Hash(append([]string{cmp.Or(of.Policy.HookKey, of.Digest)}, occasions...)...)
	if last.Content == content && last.State != record.Failed {
		return last
	}
	// The UID keeps an owner from taking the result of a predecessor of the same name.
	fresh := record.Run{Content: content, ID: object.Hash(content, string(owner.GetUID()), owner.GetAnnotations()[object.RetryAnnotation])}
	if last.Content == content && last.ID == fresh.ID {
		return last
	}
	return fresh
}

// IsSupportHook reports whether hook runs nothing itself and is deleted with its phase,
// as a migration's ServiceAccount is. Each run of the phase's other hooks needs it anew.
func IsSupportHook(hook *desired.Summary) bool {
	tier := tiers[hook.ID.GroupKind()]
	return (tier == configurationTier || tier == bindingTier) && hook.Policy.HookKey == "" &&
		slices.Contains(hook.Policy.HookDelete, object.HookSucceeded) && !hook.Kept
}

// executes reports whether live is the object of run. Once deleted, it does not count for a
// run that is not on record: it is then that of an earlier life of the set.
func executes(live *unstructured.Unstructured, run record.Run) bool {
	return live != nil && object.Annotation(live, object.DigestAnnotation) == run.ID && (run.State != "" || !object.Terminating(live))
}

// runHook follows the due run, and starts it if there is no sign that it has ever started.
func runHook(o Object) Step {
	vanished := o.Vanished != nil && executes(o.Vanished.Object, o.Run)
	switch {
	case executes(o.Live, o.Run):
		step := update(o)
		step.Run = advance(o.Run, o.Result, object.Terminating(o.Live))
		return step
	case o.Run.State == "" && !vanished:
		return startHook(o)
	case o.Live == nil && !o.History.Refetched: // It may only have lost our label.
		return ask(Refetch)
	case vanished:
		return Step{Kind: None, Run: advance(o.Run, o.Vanished.Result, true)}
	}
	return Step{Kind: None, Run: advance(o.Run, health.Report{}, true)}
}

// startHook creates the object before the run is recorded. The object is then the
// evidence, so a crash between the two neither loses the run nor repeats it.
func startHook(o Object) Step {
	switch {
	case o.History.Did(Created):
		return refuse(errors.New("it was created without its annotation " + object.DigestAnnotation + ", which a webhook may have removed"))
	case o.Live == nil:
		step := create(o, o.Desired.WithDigest(o.Run.ID))
		step.Confirm = ConfirmInPass // A record that lags would run the hook twice.
		return step
	case object.Terminating(o.Live):
		return Step{Kind: Wait, Reason: "its earlier run has yet to go"}
	}
	if err := mayReplaceRun(o); err != nil {
		return refuse(err)
	}
	step := destroy(Delete, metav1.DeletePropagationBackground)
	switch replaced := (Conflict{Path: "its run"}); {
	case !o.Displaced:
		return step
	case o.Result.State == health.Progressing:
		return Step{Kind: Wait, Reason: replaced.String(), Contested: true}
	default:
		return o.repairing(replaced, step)
	}
}

func mayReplaceRun(o Object) error {
	if policies := o.Desired.Policy.HookDelete; len(policies) > 0 && !slices.Contains(policies, object.BeforeHookCreation) && !IsSupportHook(o.Desired.Summary) {
		return errors.New("an earlier run is still there: delete it, or add the delete policy BeforeHookCreation")
	}
	// A run that was orphaned or restored from a backup has our proof, and no owner reference.
	if reason := releaseReason(o.Set, o.Live, !o.Set.Proves(o.Live) && !o.Set.Released(o.Live)); reason != "" {
		return errors.New("an earlier run is still there, and is not deleted because " + reason)
	}
	return nil
}

// longestReason keeps a run's reason from filling the owner's annotations.
const longestReason = 200

// advance returns run as the health of its object shows it. gone says that the
// object will tell no more; starting it again might then run it twice.
func advance(run record.Run, result health.Report, gone bool) record.Run {
	switch {
	case result.State == health.Healthy:
		run.State = record.Succeeded
	case result.State == health.Failed:
		run.State, run.Reason = record.Failed, object.Clip(result.Message, longestReason)
	case gone:
		run.State, run.Reason = record.Failed, "it was deleted before its result was seen"
	default:
		run.State = record.Started
	}
	return run
}

// runJob treats an ordinary Job that the cluster cleans up. It is written like any object,
// but is not created again once its content has run to its end.
func runJob(o Object) Step {
	if o.Run.Finished() && (o.Live == nil || object.Terminating(o.Live)) {
		return Step{Kind: None, Run: o.Run}
	}
	if gone := o.Vanished; o.Live == nil && gone != nil && object.Annotation(gone.Object, object.DigestAnnotation) == o.Desired.Digest {
		if run := JobRun(o.Run, gone.Result); run.State == record.Succeeded {
			return Step{Kind: None, Run: run}
		}
	}
	step := write(o)
	step.Run = JobRun(o.Run, o.Result)
	return step
}

// JobRun returns the due run of an ordinary Job that is up to date. Only a finished one has a State.
func JobRun(due record.Run, result health.Report) record.Run {
	due.State, due.Reason = "", ""
	if run := advance(due, result, false); run.Finished() {
		return run
	}
	return due
}

// Retire returns the step that lets go of the object of a run whose result is on record.
// A successful hook stays until its whole phase has succeeded, since later waves may use it.
func Retire(set ownership.Set, of *desired.Summary, run record.Run, live *unstructured.Unstructured, phaseSucceeded bool) Step {
	if live == nil || object.Terminating(live) || !set.Proves(live) || !slices.Contains([]string{run.ID, of.Digest}, object.Annotation(live, object.DigestAnnotation)) {
		return Step{Kind: None}
	}
	policies := of.Policy.HookDelete
	spent := run.State == record.Failed && slices.Contains(policies, object.HookFailed) ||
		run.State == record.Succeeded && phaseSucceeded && slices.Contains(policies, object.HookSucceeded)
	switch {
	case of.Policy.Hook != "" && spent && releaseReason(set, live, true) == "":
		return destroy(Delete, metav1.DeletePropagationBackground)
	case of.TTL != nil && object.Map(live.Object, "spec")[desired.TTLField] != *of.TTL:
		return Step{Kind: Update, Write: TTLSet, Patch: ownership.Patch{Spec: map[string]any{desired.TTLField: *of.TTL}, Manager: set.Manager.Name}}
	}
	return Step{Kind: None}
}
