package verify

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/vary"
)

var listIndex = regexp.MustCompile(`\[\d+\]`)

// checkVersions takes owners of each version to each other version and back, and reports what they lose.
func (v *verifier) checkVersions(s *sample) {
	if len(v.controller.Versions) == 0 || v.schemas == nil {
		return
	}
	for _, from := range v.controller.AllVersions() {
		base, err := v.convert(s.base.written, v.controller.For, from)
		if err != nil {
			what := fmt.Sprintf("it cannot be converted to %s: %v", from.GVK.Version, err)
			v.report(finding{bug: losesField, what: what, owners: []map[string]any{s.base.written}}, nil)
			continue
		}
		v.checkRoundTrips(from, "", base)
		for _, root := range []string{"spec", "status"} {
			fields, _ := v.fieldsToVary(from.GVK.Version, root, base)
			// The deepest field that shows a loss is the one that is lost.
			for _, field := range slices.Backward(fields) {
				for _, value := range field.Values() {
					v.checkRoundTrips(from, field.Name, field.With(base, value.JSON))
				}
			}
		}
	}
}

func (v *verifier) checkRoundTrips(from binding.Kind, field string, written map[string]any) {
	owner, err := v.schemas[from.GVK.Version].Admit(written)
	if err != nil {
		return
	}
	for _, through := range v.controller.AllVersions() {
		what, cause := v.roundTrip(owner, from, through)
		if what == "" {
			continue
		}
		if _, err := v.admit(written); err != nil { // The server is asked only now, and knows the CEL rules.
			return
		}
		f := finding{bug: losesField, field: field, what: what, cause: cause, owners: []map[string]any{written}}
		v.report(f, func(owners []map[string]any) bool {
			_, again := v.roundTrip(owners[0], from, through)
			return again == cause
		})
	}
}

// roundTrip says what an owner loses on its way through another version, and returns empty strings if that is nothing.
func (v *verifier) roundTrip(owner map[string]any, from, through binding.Kind) (what, cause string) {
	before, err := v.convert(owner, from, from) // What its own Go type drops is no fault of a conversion.
	if err != nil || from == through {
		return "", ""
	}
	way := fmt.Sprintf("from %s through %s", from.GVK.Version, through.GVK.Version)
	after, err := v.convert(before, from, through)
	if err == nil {
		after, err = v.convert(v.schemas[through.GVK.Version].Default(after), through, from)
	}
	if err != nil {
		return fmt.Sprintf("the conversion %s fails: %v", way, err), way
	}

	schema := v.schemas[from.GVK.Version]
	had, has := flat.Of(schema.Default(before)), flat.Of(schema.Default(after))
	for _, field := range flat.Diff(had, has) {
		isKept := had[field] == "" && vary.Within(field.Path, "metadata.annotations")
		if !isKept {
			what = fmt.Sprintf("on the way %s and back, %s goes from %s to %s",
				way, field, shown(had[field]), shown(has[field]))
			return what, listIndex.ReplaceAllString(field.Path, "")
		}
	}
	return "", ""
}

// convert returns an owner in another version, as the operator's webhook would.
func (v *verifier) convert(owner map[string]any, from, to binding.Kind) (converted map[string]any, err error) {
	err = guarded(func() error {
		typed := from.New()
		if err := convert.Into(&unstructured.Unstructured{Object: owner}, typed); err != nil {
			return err
		}
		result, err := v.controller.Convert(typed, to)
		if err != nil {
			return err
		}
		content, err := convert.ToUnstructured(result)
		if err != nil {
			return err
		}
		converted = content.Object
		return nil
	})
	return converted, err
}

// shown returns a value of package flat for a message.
func shown(value string) string {
	const longest = 60
	if len(value) > longest {
		return strings.ToValidUTF8(value[:longest], "") + "..."
	}
	return cmp.Or(value, "nothing")
}
