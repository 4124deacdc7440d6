package verify

import (
	"errors"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/invalid"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
)

// mostDryRuns bounds the objects that are sent in dry runs for the variants of one sample.
const mostDryRuns = 600

// quotedText is what differs between two messages about the same fault.
var quotedText = regexp.MustCompile(`"[^"]*"|\d+`)

// checkValidity has the server check the objects of each variant, in dry runs.
func (v *verifier) checkValidity(s *sample) {
	v.reportInvalid(s, s.base, v.faultOf(s.base.admitted, s.base.objects))
	if !s.base.works() {
		return
	}
	var variants []*variant
	sent := 0
	for _, x := range s.variants {
		if x.err == nil && sent < mostDryRuns {
			variants, sent = append(variants, x), sent+len(changedObjects(s.base, x))
		}
	}
	faults := make([]error, len(variants))
	inParallel(len(variants), func(i int) {
		faults[i] = v.faultOf(variants[i].admitted, changedObjects(s.base, variants[i]))
	})
	// The deepest field that shows a fault is the one to restrict.
	for i, x := range slices.Backward(variants) {
		v.reportInvalid(s, x, faults[i])
	}
	v.t.Logf("%s: the server checked the objects of %d owners", nameOf(s.base.written), len(variants)+1)
}

// reportInvalid does nothing for a nil fault. No schema can refuse a free-form value, so its fault is no finding.
func (v *verifier) reportInvalid(s *sample, x *variant, fault error) {
	x.invalid = fault != nil
	if !x.invalid || x.freeForm {
		return
	}
	f := finding{bug: rendersInvalid, field: x.field, what: fault.Error(), cause: causeOf(fault)}
	f.owners = []map[string]any{x.written}
	v.report(f, func(owners []map[string]any) bool {
		again := v.faultOf(owners[0], v.renderOnce(owners[0], s.inputs).objects)
		return again != nil && causeOf(again) == f.cause
	})
}

// causeOf returns the text of a fault without its names and values.
func causeOf(fault error) string {
	if failed, ok := errors.AsType[*apply.ObjectError](fault); ok {
		return failed.Object.Kind + quotedText.ReplaceAllString(failed.Err.Error(), "")
	}
	return quotedText.ReplaceAllString(fault.Error(), "")
}

// changedObjects returns the objects of x that differ from the objects of base, or that are there twice.
func changedObjects(base, x *variant) []*unstructured.Unstructured {
	changed, count := map[string]bool{}, map[string]int{}
	for _, field := range slices.DeleteFunc(flat.Diff(base.fields, x.fields), base.isRandom) {
		changed[field.Object] = true
	}
	for _, obj := range x.objects {
		count[describe(obj)]++
	}
	return slices.DeleteFunc(slices.Clone(x.objects), func(obj *unstructured.Unstructured) bool {
		return !changed[describe(obj)] && count[describe(obj)] == 1
	})
}

// faultOf plans the creation of objects that were rendered from the files. It returns the first fault of their content.
func (v *verifier) faultOf(content map[string]any, objects []*unstructured.Unstructured) error {
	owner, err := v.typed(content, v.server.namespace)
	if err != nil || len(objects) == 0 {
		return nil //nolint:nilerr // An owner that does not fit its Go type has a finding of its own.
	}
	moved := make([]client.Object, len(objects))
	for i, obj := range objects {
		moved[i] = obj.DeepCopy()
		if obj.GetNamespace() == offlineNamespace && owner.GetNamespace() != "" {
			moved[i].SetNamespace(owner.GetNamespace())
		}
	}
	plan, _ := v.server.applier.PlanAhead(v.t.Context(), owner, moved...) // The plan has the error too.
	return faultIn(plan)
}

// faultIn returns the first failure of a plan that only another spec can mend, or nil.
func faultIn(plan apply.Plan) error {
	for _, outcome := range plan.Objects {
		if invalid.Is(outcome.Err) {
			return &apply.ObjectError{Object: outcome.ID, Err: outcome.Err}
		}
	}
	if invalid.Is(plan.Err) {
		return plan.Err
	}
	return nil
}
