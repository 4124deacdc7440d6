package plan

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// TTLField is the field of a Job's spec by which the cluster deletes it when it has finished.
const TTLField = "ttlSecondsAfterFinished"

// WithholdTTL takes the TTL out of a hook's content. The Job gets it once its result
// is recorded, so that no result is lost to downtime.
func WithholdTTL(desired *object.Outline, content *unstructured.Unstructured) {
	spec := object.Map(content.Object, "spec")
	if ttl, ok := spec[TTLField].(int64); ok && desired.Policy.Hook != "" && desired.ID.GroupKind() == object.Job {
		desired.TTL = &ttl
		delete(spec, TTLField)
	}
}

// HookName names a hook that has only a generateName. The name is stable, so that
// a run can be found again, and short enough for a Job.
func HookName(set member.Set, prefix string, policy object.Policy) string {
	const suffixLength, longest = 8, 63
	suffix := object.Hash(set.Hash, prefix, string(policy.Hook), strconv.Itoa(policy.Wave))[:suffixLength]
	return prefix[:min(len(prefix), longest-suffixLength)] + suffix
}

// HookContent returns what makes hook run again when it changes: its key if it has
// one, else what it says, and the occasions that call for it.
func HookContent(hook *object.Outline, occasions ...string) string {
	return object.Hash(append([]string{cmp.Or(hook.Policy.HookKey, hook.Digest)}, occasions...)...)
}

// Assists reports whether hook runs nothing itself and is deleted with its phase,
// as a migration's ServiceAccount is. Each run of the phase's other hooks needs it anew.
func Assists(hook *object.Outline) bool {
	tier := tiers[hook.ID.GroupKind()]
	return (tier == configuration || tier == bindings) && hook.Policy.HookKey == "" &&
		slices.Contains(hook.Policy.HookDelete, object.HookSucceeded) && !hook.Kept
}

// DueRun returns the run that a hook of owner needs, given its content and its last
// run. A run that has yet to start has no State.
func DueRun(owner metav1.Object, content string, last member.Run) member.Run {
	// The UID keeps an owner from taking the result of a predecessor of the same name.
	fresh := member.Run{Content: content, ID: object.Hash(content, string(owner.GetUID()), owner.GetAnnotations()[object.RetryAnnotation])}
	if last.Content != content || last.State == member.Failed && last.ID != fresh.ID {
		return fresh
	}
	return last
}

// Finished reports whether run has a result.
func Finished(run member.Run) bool {
	return run.State == member.Succeeded || run.State == member.Failed
}

// Executes reports whether live is the object of run.
func Executes(live *unstructured.Unstructured, run member.Run) bool {
	return live != nil && object.Annotation(live, object.DigestAnnotation) == run.ID
}

// longestReason keeps a run's reason from filling the owner's annotations.
const longestReason = 200

// Advance returns run as the health of its object shows it. gone says that the
// object will tell no more; starting it again might then run it twice.
func Advance(run member.Run, report health.Report, gone bool) member.Run {
	switch {
	case report.State == health.Healthy:
		run.State = member.Succeeded
	case report.State == health.Failed:
		run.State, run.Reason = member.Failed, Clip(report.Message, longestReason)
	case gone:
		run.State, run.Reason = member.Failed, "it was deleted before its result was seen"
	default:
		run.State = member.Started
	}
	return run
}

// MayReplace returns nil if live, an earlier run of hook, may be deleted to make way for the next.
func MayReplace(set member.Set, hook *object.Outline, live *unstructured.Unstructured) error {
	if policies := hook.Policy.HookDelete; len(policies) > 0 && !slices.Contains(policies, object.BeforeHookCreation) && !Assists(hook) {
		return errors.New("an earlier run is still there: delete it, or add the delete policy BeforeHookCreation")
	}
	if reason := Spare(set, live, false); reason != "" {
		return errors.New("an earlier run is still there, and is not deleted because " + reason)
	}
	return nil
}

// Spent reports whether hook's delete policy calls for deleting the object of run.
// A successful hook stays until its whole phase has succeeded, since later waves may use it.
func Spent(hook *object.Outline, run member.Run, phaseSucceeded bool) bool {
	return run.State == member.Failed && slices.Contains(hook.Policy.HookDelete, object.HookFailed) ||
		phaseSucceeded && run.State == member.Succeeded && slices.Contains(hook.Policy.HookDelete, object.HookSucceeded)
}
