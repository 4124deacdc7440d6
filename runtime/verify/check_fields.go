package verify

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/vary"
)

// mostCompanions bounds the variants beside which a field that seems to be ignored is tried again.
const mostCompanions = 30

// checkIgnoredFields reports each field of the spec that changes nothing in any sample.
func (v *verifier) checkIgnoredFields(samples []*sample) {
	ignored, used := map[string]finding{}, map[string]bool{}
	// What actions, polls and finalizers do with a field does not show in a rendering.
	unseen := v.controller.Actions != nil || v.controller.Finalize != nil
	for _, s := range samples {
		companions := v.mostDiverse(s, slices.DeleteFunc(slices.Clone(s.variants), failed), mostCompanions)
		for _, field := range s.fields {
			pair := v.differentOwners(field.variants)
			switch {
			case field.FreeForm || pair == nil:
			case v.hasEffect(s, field, companions):
				used[field.Name] = true
			default:
				const what = "these owners give the same objects, reads and status"
				ignored[field.Name] = finding{bug: ignoresField, field: field.Name, what: what, owners: pair}
			}
		}
		unseen = unseen || slices.ContainsFunc(s.all(), func(x *variant) bool { return x.polled })
	}

	var reported []string
	for _, name := range slices.Sorted(maps.Keys(ignored)) {
		holds := func(parent string) bool { return vary.Within(name, parent) }
		isBelow := func(child string) bool { return vary.Within(child, name) }
		covered := slices.ContainsFunc(slices.Concat(v.inert, reported), holds)
		if covered || slices.ContainsFunc(slices.Collect(maps.Keys(used)), isBelow) {
			continue
		}
		// A parent of a field that is rightly inert is judged by its other fields.
		if slices.ContainsFunc(v.inert, isBelow) {
			continue
		}
		reported = append(reported, name)
		if unseen {
			v.t.Logf("%s changes no object, read or status. Only an action, poll or finalizer can use it.", name)
			continue
		}
		v.report(ignored[name], func(owners []map[string]any) bool {
			first, second := v.render(owners[0], samples[0].inputs), v.renderOnce(owners[1], samples[0].inputs)
			return v.areDifferent(owners[0], owners[1]) && !differ(first, second)
		})
	}
}

func failed(x *variant) bool { return x.err != nil }

// differentOwners returns two owners that differ for the controller, or nil.
func (v *verifier) differentOwners(variants []*variant) []map[string]any {
	for _, x := range variants {
		if v.areDifferent(variants[0].admitted, x.admitted) {
			return []map[string]any{variants[0].written, x.written}
		}
	}
	return nil
}

// areDifferent compares owners in their Go type, in which an empty string or map may be the same as none.
func (v *verifier) areDifferent(first, second map[string]any) bool {
	a, errA := v.typed(first, offlineNamespace)
	b, errB := v.typed(second, offlineNamespace)
	return errA == nil && errB == nil && !equality.Semantic.DeepEqual(a, b)
}

// hasEffect tries a field's values in the sample, and then beside each companion, which may switch the field on.
func (v *verifier) hasEffect(s *sample, field variedField, companions []*variant) bool {
	differsFromFirst := func(x *variant) bool { return differ(field.variants[0].rendering, x.rendering) }
	if slices.ContainsFunc(field.variants[1:], differsFromFirst) {
		return true
	}
	for _, companion := range append([]*variant{s.base}, companions...) {
		// A password that is read back is no longer random, and so hides no change of the file that it is in.
		existing := v.settle(s, companion.admitted).existing
		first := v.render(field.With(companion.admitted, field.values[0]), existing)
		for _, value := range field.values[1:] {
			if differ(first, v.renderOnce(field.With(companion.admitted, value), existing)) {
				return true
			}
		}
	}
	return false
}

// differ reports whether two renderings differ in more than the random values of the first.
func differ(first, second rendering) bool {
	changed := slices.DeleteFunc(flat.Diff(first.fields, second.fields), first.isRandom)
	asked := func(r rendering) string { return fmt.Sprint(r.err, r.reads, r.actions) }
	return len(changed) > 0 || asked(first) != asked(second)
}
