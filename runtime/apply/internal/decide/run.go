package decide

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A Schedule is all that says whether an object which runs once is due to run.
type Schedule struct {
	Of *desired.Summary
	// Phase is the one to run in. It is empty for an ordinary Job.
	Phase object.Phase
	// Last is the run on record.
	Last record.Run
	// Occasions are what calls for a run, beside the object's own content.
	Occasions []string
	// Inputs stands for the data of the set's ConfigMaps that it reads, or is empty.
	Inputs string
	// Installing says that the set has yet to have its first complete pass.
	Installing bool
}

// DueRun returns the run that an object of owner needs. One that has yet to start has no
// State. skip says why there is none to start or follow, if that is so.
func DueRun(owner metav1.Object, s Schedule) (run record.Run, skip string) {
	run = changedRun(owner, s)
	install, upgrade := s.Of.Policy.Phases.In(s.Phase)
	switch {
	case s.Phase.Deletes() && s.Last.State != "" && s.Last.State != record.Failed:
		return s.Last, "" // What it is made from is going away, which must not run it again.
	case install && !upgrade && !s.Installing && s.Last.State == record.Succeeded:
		return s.Last, ""
	case install && !upgrade && !s.Installing && (s.Last.State == "" || s.Last.State == record.Skipped):
		return record.Run{}, "it runs only at an install"
	case upgrade && !install && s.Installing && run.State == "":
		run.State = record.Skipped
	}
	if run.State == record.Skipped {
		skip = "it runs only at an upgrade"
	}
	return run, skip
}

// changedRun returns the last run unless one of these calls for a new run: the hook's key has changed; it has no key,
// and its content or inputs have changed; the occasions have changed; or the last run failed and a retry is asked for.
func changedRun(owner metav1.Object, s Schedule) record.Run {
	last, policy := s.Last, s.Of.Policy
	parts := append([]string{cmp.Or(policy.HookKey, s.Of.Digest)}, s.Occasions...)
	if s.Phase != policy.Hook || s.Phase.Deletes() {
		parts = append(parts, string(s.Phase))
	}
	fresh := record.Run{Content: object.Hash(parts...)}
	if policy.HookKey == "" {
		fresh.Inputs = s.Inputs
	}
	// A run that was recorded without its inputs is taken to have had the present inputs.
	if last.Content == fresh.Content && last.Inputs == "" {
		if last.State == record.Failed {
			fresh.Inputs = ""
		}
		last.Inputs = fresh.Inputs
	}
	same := last.Content == fresh.Content && last.Inputs == fresh.Inputs
	if same && last.State != record.Failed {
		return last
	}
	// The UID keeps an owner from taking the result of a predecessor of the same name.
	retry := owner.GetAnnotations()[wellknown.RetryAnnotation]
	fresh.ID = object.Hash(fresh.Content+fresh.Inputs, string(owner.GetUID()), retry)
	if same && last.ID == fresh.ID {
		return last
	}
	return fresh
}

// UnrecordedRun returns the run that a hook's live object shows, if that run has replaced the run on record. An
// operator that dies just after it has started a run leaves that state. The next build may have the recorded content
// again, and must then run it again, as it would if the record had been saved.
//
// It finds nothing for a hook of several phases, whose object rightly shows the run of another phase.
func UnrecordedRun(set ownership.Set, s Schedule, live *unstructured.Unstructured) (record.Run, bool) {
	phases := s.Of.Policy.Phases
	hasOnePhase := len(phases.Running(false)) == 1 && len(phases.Running(true)) == 0
	_, runsAfterInstall := phases.In(s.Phase)
	followsContent := s.Phase != object.SyncFail && (runsAfterInstall || s.Installing)
	if !hasOnePhase || !followsContent || s.Last.ID == "" || s.Last.State == record.Skipped {
		return record.Run{}, false
	}
	if live == nil || !set.Proves(live) || object.Annotation(live, wellknown.HookAnnotation) == "" {
		return record.Run{}, false
	}
	id := object.Annotation(live, wellknown.DigestAnnotation)
	return record.Run{ID: id, State: record.Started}, id != "" && id != s.Last.ID
}

// IsSupportHook reports whether hook runs nothing itself and is deleted with its phase,
// as a migration's ServiceAccount is. Each run of the phase's other hooks needs it anew.
func IsSupportHook(hook *desired.Summary) bool {
	tier := tiers[hook.ID.GroupKind()]
	return (tier == configurationTier || tier == bindingTier) && hook.Policy.HookKey == "" &&
		slices.Contains(hook.Policy.HookDelete, object.HookSucceeded) && !hook.Kept
}

// longestReason keeps a run's reason from filling the owner's annotations.
const longestReason = 200

// advance returns run as the health of its object shows it. gone says that the
// object will tell no more; starting it again might then run it twice.
func advance(run record.Run, result health.Report, gone bool) record.Run {
	switch {
	case run.Finished():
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
	gone := o.Vanished
	if o.Live == nil && gone != nil && object.Annotation(gone.Object, wellknown.DigestAnnotation) == o.Desired.Digest {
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

// MayRetire reports whether the policy of an object ever lets go of it when it has run.
func MayRetire(of *desired.Summary) bool {
	afterRun := func(policy object.DeletePolicy) bool { return policy != object.BeforeHookCreation }
	return of.TTL != nil || slices.ContainsFunc(of.Policy.HookDelete, afterRun)
}

// Retire returns the step that lets go of the object of a run whose result is on record.
// A successful hook stays until its whole phase has succeeded, since later waves may use it.
func Retire(
	set ownership.Set, of *desired.Summary, run record.Run, live *unstructured.Unstructured, phaseSucceeded bool,
) Step {
	if live == nil || object.Terminating(live) || !set.Proves(live) {
		return Step{Kind: None}
	}
	if digest := object.Annotation(live, wellknown.DigestAnnotation); digest != run.ID && digest != of.Digest {
		return Step{Kind: None}
	}
	policies := of.Policy.HookDelete
	spent := run.State == record.Failed && slices.Contains(policies, object.HookFailed) ||
		run.State == record.Succeeded && phaseSucceeded && slices.Contains(policies, object.HookSucceeded)
	switch {
	case of.Policy.Hook != "" && spent && keepsRun(set, of, live, true) == "":
		return destroy(Delete)
	case of.TTL != nil && object.Map(live.Object, "spec")[desired.TTLField] != *of.TTL:
		setTTL := ownership.Patch{Spec: map[string]any{desired.TTLField: *of.TTL}, Manager: set.Manager.Name}
		return Step{Kind: Update, Write: TTLSet, Patch: setTTL}
	}
	return Step{Kind: None}
}
