package verify

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/vary"
)

const (
	// mostOwners bounds the owners that are derived from one sample, so a huge schema takes no longer.
	mostOwners = 500
	// parallelism is how many requests or scenarios are under way at once.
	parallelism = 8

	nameField = "metadata.name"
)

// A variant is a valid owner, and what the controller makes of it.
type variant struct {
	// field is where it differs from its sample. It is empty for the sample itself.
	field string
	// freeForm and extreme are as in package vary.
	freeForm, extreme bool
	// written is the owner as a user would write it, and admitted is that with its defaults.
	written, admitted map[string]any
	rendering
	// invalid says that the server refuses an object of the rendering.
	invalid bool
	// unreachable is why the installed sample cannot be changed to it.
	unreachable error
}

func (x *variant) works() bool { return x.err == nil && !x.invalid }

// A variedField is a field with the valid owners that differ only in it.
type variedField struct {
	vary.Field
	values   []any
	variants []*variant
}

// variantOf returns an error if the owner is invalid.
func (v *verifier) variantOf(s *sample, written map[string]any) (*variant, error) {
	admitted, err := v.admit(written)
	if err != nil {
		return nil, err
	}
	return &variant{written: written, admitted: admitted, rendering: v.render(admitted, s.inputs)}, nil
}

// fieldsToVary returns as many of the fields below root as mostOwners allows, and how many there are in all.
func (v *verifier) fieldsToVary(version, root string, owner map[string]any) (chosen []vary.Field, total int) {
	schema, known := v.schemas[version]
	if !known {
		return nil, 0
	}
	all := vary.Fields(schema.schema, root, owner, v.random)
	owners := 0
	for _, field := range all {
		if v.server == nil && schema.NeedsServer(field) {
			continue
		}
		owners += len(field.Values())
		if owners > mostOwners {
			break
		}
		chosen = append(chosen, field)
	}
	return chosen, len(all)
}

// derive gives a sample its variants.
func (v *verifier) derive(s *sample) {
	fields, total := v.fieldsToVary(v.controller.For.GVK.Version, "spec", s.base.written)
	s.fields = make([]variedField, len(fields))
	inParallel(len(fields), func(i int) { s.fields[i] = v.varyField(s, fields[i]) })

	var all []*variant
	for _, field := range s.fields {
		all = append(all, field.variants...)
	}
	seen := map[string]bool{fmt.Sprint(s.base.admitted): true}
	for _, x := range append(all, v.varyName(s)...) {
		if content := fmt.Sprint(x.admitted); !seen[content] {
			seen[content] = true
			s.variants = append(s.variants, x)
		}
	}
	v.t.Logf("%s: varied %d of %d fields, which gave %d valid owners",
		nameOf(s.base.written), len(fields), total, len(s.variants))
}

func (v *verifier) varyField(s *sample, field vary.Field) variedField {
	varied := variedField{Field: field}
	for _, value := range field.Values() {
		x, err := v.variantOf(s, field.With(s.base.written, value.JSON))
		if err != nil {
			continue
		}
		x.field, x.freeForm, x.extreme = field.Name, field.FreeForm, value.Extreme
		varied.values, varied.variants = append(varied.values, value.JSON), append(varied.variants, x)
	}
	return varied
}

// varyName returns the valid owners among those with the longest name, a dot in the name, and a digit at its start.
func (v *verifier) varyName(s *sample) (variants []*variant) {
	schema, known := v.schemas[v.controller.For.GVK.Version]
	if v.server == nil && (!known || vary.Mentions(schema.schema, "name")) {
		return nil
	}
	isTooLong := func(length int) bool {
		_, err := v.admit(named(s.base.written, strings.Repeat("a", length+1)))
		return err != nil
	}
	longest := sort.Search(validation.DNS1123SubdomainMaxLength, isTooLong)
	for _, name := range []string{"a.b", "1a", strings.Repeat("a", longest)} {
		x, err := v.variantOf(s, named(s.base.written, name))
		if err == nil {
			x.field, x.extreme = nameField, true
			variants = append(variants, x)
		}
	}
	return variants
}

func nameOf(owner map[string]any) string {
	return (&unstructured.Unstructured{Object: owner}).GetName()
}

func named(owner map[string]any, name string) map[string]any {
	renamed := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(owner)}
	renamed.SetName(name)
	return renamed.Object
}

// mostDiverse returns up to n of the variants, which change as many different fields of the sample's objects as
// can be. It leaves out a variant that surely changes none.
func (v *verifier) mostDiverse(s *sample, variants []*variant, n int) []*variant {
	variants = slices.Clone(variants)
	v.random.Shuffle(len(variants), func(i, j int) { variants[i], variants[j] = variants[j], variants[i] })
	changes := map[*variant][]flat.Field{}
	for _, x := range variants {
		changes[x] = slices.DeleteFunc(flat.Diff(s.base.fields, x.fields), s.base.isRandom)
	}
	// A field counts twice if a variant removes it, since going without is another case than having another value.
	type change struct {
		field   flat.Field
		removed bool
	}
	covered := map[change]bool{}
	gain := func(x *variant) (fresh int) {
		for _, field := range changes[x] {
			if !covered[change{field, x.fields[field] == ""}] {
				fresh++
			}
		}
		return fresh
	}
	var chosen []*variant
	for len(variants) > 0 && len(chosen) < n {
		best := slices.MaxFunc(variants, func(a, b *variant) int { return gain(a) - gain(b) })
		if gain(best) == 0 {
			break
		}
		for _, field := range changes[best] {
			covered[change{field, best.fields[field] == ""}] = true
		}
		chosen = append(chosen, best)
	}
	// A random value may hide a change beside it, so each field of the spec that is left gets a turn too.
	for _, x := range variants {
		sameField := func(other *variant) bool { return other.field == x.field }
		if len(s.base.random) > 0 && len(chosen) < n && !slices.ContainsFunc(chosen, sameField) {
			chosen = append(chosen, x)
		}
	}
	return chosen
}

func inParallel(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i := range n {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // None returns an error.
}
