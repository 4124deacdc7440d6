package verify

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
)

const (
	// A range over a map of two entries has the other order in one of eight tries. So a sample is rendered
	// often, and a variant, whose maps have more entries, less often.
	sampleRepeats  = 100
	variantRepeats = 24
	// mostRepeated bounds the variants that are rendered that often. The others are rendered again once.
	mostRepeated = 20
	// settlingPasses is how often an owner is rendered before its objects must stay the same.
	settlingPasses = 3
	// clockTick is over a second, since most timestamps count whole seconds.
	clockTick = 1100 * time.Millisecond
)

// checkPanics reports each place where the controller's code panics, and each field that does not fit its Go type.
func (v *verifier) checkPanics(s *sample) {
	for _, x := range s.all() {
		if p := x.panicked(); p != nil {
			f := finding{bug: panics, field: x.field, what: p.Error(), cause: p.place}
			f.owners = []map[string]any{x.written}
			v.report(f, func(owners []map[string]any) bool {
				again := v.renderOnce(owners[0], s.inputs).panicked()
				return again != nil && again.place == p.place
			})
		}
		if _, unreadable := errors.AsType[unreadableError](x.err); unreadable {
			f := finding{bug: rendersInvalid, field: x.field, what: "it does not fit its Go type: " + x.err.Error()}
			f.owners = []map[string]any{x.written}
			v.report(f, func(owners []map[string]any) bool {
				_, err := v.typed(owners[0], offlineNamespace)
				return err != nil
			})
		}
	}
}

// checkStability reports what changes from one rendering to the next, although the objects of the first exist.
func (v *verifier) checkStability(samples []*sample) (stable bool) {
	stable = true
	for _, s := range samples {
		variants := slices.DeleteFunc(s.all(), func(x *variant) bool { return x.err != nil })
		settled := make([]settledRendering, len(variants))
		inParallel(len(variants), func(i int) { settled[i] = v.settle(s, variants[i].admitted) })
		time.Sleep(clockTick)

		repeats := repeatsOf(s)
		changes := make([]flat.Field, len(variants))
		inParallel(len(variants), func(i int) { changes[i] = v.firstChange(settled[i], max(1, repeats[variants[i]])) })
		for i, changed := range changes {
			if changed != (flat.Field{}) {
				stable = false
				v.reportUnstable(s, variants[i], changed)
			}
		}
	}
	return stable
}

func (v *verifier) reportUnstable(s *sample, x *variant, changed flat.Field) {
	f := finding{bug: unstable, field: x.field, what: changed.String() + " changes", cause: changed.Object}
	f.owners = []map[string]any{x.written}
	v.report(f, func(owners []map[string]any) bool {
		settled := v.settle(s, owners[0])
		time.Sleep(clockTick)
		return v.firstChange(settled, sampleRepeats).Object == changed.Object
	})
}

// repeatsOf says how often to render the sample, and its variants that have the most entries.
func repeatsOf(s *sample) map[*variant]int {
	entries := map[*variant]int{}
	for _, x := range s.variants {
		entries[x] = len(flat.Of(x.written))
	}
	largestFirst := func(a, b *variant) int { return entries[b] - entries[a] }
	largest := slices.SortedStableFunc(slices.Values(s.variants), largestFirst)
	repeats := map[*variant]int{s.base: sampleRepeats}
	for _, x := range largest[:min(len(largest), mostRepeated)] {
		repeats[x] = variantRepeats
	}
	return repeats
}

// A settledRendering is the rendering of an owner whose objects exist, so the renderer can read its random values back.
type settledRendering struct {
	rendering
	owner    map[string]any
	existing []client.Object
}

func (v *verifier) settle(s *sample, owner map[string]any) settledRendering {
	settled := settledRendering{owner: owner, existing: s.inputs}
	// A renderer may add objects once others exist, and then read those back too.
	for range settlingPasses {
		settled.existing = slices.Concat(settled.existing, binding.AsObjects(settled.objects))
		settled.rendering = v.renderOnce(owner, settled.existing)
	}
	return settled
}

// firstChange renders an owner again and again. It returns the zero Field if every rendering is the same.
func (v *verifier) firstChange(settled settledRendering, repeats int) flat.Field {
	// The applier never updates a CreateOnly object. Status is judged on the server, where its last value is known.
	mayChange := func(field flat.Field) bool {
		isIt := func(obj *unstructured.Unstructured) bool { return describe(obj) == field.Object && isCreateOnly(obj) }
		return field.Object == statusObject || slices.ContainsFunc(settled.objects, isIt)
	}
	for range repeats {
		again := v.renderOnce(settled.owner, settled.existing)
		if changed := slices.DeleteFunc(flat.Diff(settled.fields, again.fields), mayChange); len(changed) > 0 {
			return changed[0]
		}
	}
	return flat.Field{}
}
