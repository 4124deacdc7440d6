package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// An apply is merged with what other writers and the server's defaults have added, and
// the result can be invalid although the desired object is not: a port that was edited by
// hand comes back beside its edited self, under the same name. No rule for each field
// could keep up with that, so the server is asked which additions have to go.

// mostSuspects bounds the dry runs that narrow a clash down. Additions further from it are never removed.
const mostSuspects = 32

// resolveClash returns the next step towards removing the additions that made the apply
// invalid. found is false if none are to blame.
func resolveClash(o Object) (step Step, found bool) {
	causes := refusal.InvalidFields(o.History.Refusal)
	if slices.ContainsFunc(causes, isOverALimit) {
		return Step{}, false // Others' data is never removed to make room for ours.
	}
	manager := o.Set.Manager.Name
	body := applyBody(o.Desired, o.Live, manager)
	without := func(extras []fields.Trail) dryRun {
		return o.History.dryRun(DryReplace, fmt.Sprint("without ", extras), func() *unstructured.Unstructured {
			return fields.Predict(o.Live, body, manager, extras...).Object
		})
	}
	for _, suspects := range widening(fields.Predict(o.Live, body, manager).Extras, causes) {
		switch answer := without(suspects); {
		case !answer.answered:
			return answer.probe, true
		case answer.err == nil:
			return narrow(o, suspects, without), true
		case !refusal.Invalid(answer.err):
			return inconclusive(o.History.Refusal, answer.err), true
		}
	}
	return Step{}, false
}

func isOverALimit(cause metav1.StatusCause) bool {
	return cause.Type == metav1.CauseTypeTooLong || cause.Type == metav1.CauseTypeTooMany
}

// narrow spares each suspect that the object is valid with, and takes the rest.
func narrow(o Object, suspects []fields.Trail, without func([]fields.Trail) dryRun) Step {
	for i := len(suspects) - 1; i >= 0 && len(suspects) > 1; i-- {
		fewer := slices.Delete(slices.Clone(suspects), i, i+1)
		switch answer := without(fewer); {
		case !answer.answered:
			return answer.probe
		case answer.err == nil:
			suspects = fewer
		case !refusal.Invalid(answer.err):
			return inconclusive(o.History.Refusal, answer.err)
		}
	}
	var edit ownership.Edit
	// After a crash, the missing digest says that the apply is still due.
	edit.Annotate(wellknown.DigestAnnotation, nil)
	return editFields(o, ClashTaken, o.Set.Manager.Name, edit, func(table *fields.Table) { table.Take(suspects...) })
}

// widening returns ever larger groups of extras, starting with those nearest to the
// fields that the server named. Each is sorted from the nearest.
func widening(extras []fields.Extra, causes []metav1.StatusCause) (groups [][]fields.Trail) {
	nearness := func(extra fields.Extra) (most int) {
		for _, cause := range causes {
			most = max(most, sharedSteps(extra.Path, cause.Field))
		}
		return most
	}
	slices.SortStableFunc(extras, func(a, b fields.Extra) int { return cmp.Compare(nearness(b), nearness(a)) })
	extras = extras[:min(len(extras), mostSuspects)]
	var suspects []fields.Trail
	for i, extra := range extras {
		suspects = append(suspects, extra.Trail)
		if i+1 == len(extras) || nearness(extras[i+1]) < nearness(extra) {
			groups = append(groups, slices.Clip(suspects))
		}
	}
	return groups
}

// sharedSteps counts the steps with which two paths, such as spec.ports[1].name, both begin.
func sharedSteps(a, b string) (shared int) {
	split := func(path string) []string {
		return strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' })
	}
	for first, second := split(a), split(b); shared < min(len(first), len(second)) && first[shared] == second[shared]; {
		shared++
	}
	return shared
}
