package verify

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
)

// checkNeighbours gives each variant a second owner with another name, and reports what the two would fight over.
func (v *verifier) checkNeighbours(s *sample) {
	for _, x := range s.all() {
		if !x.works() || x.field == nameField {
			continue
		}
		otherName := neighbourOf(nameOf(x.written))
		what, cause := v.collision(s, x.admitted, named(x.admitted, otherName))
		if what == "" {
			continue
		}
		pair := []map[string]any{x.written, named(x.written, otherName)}
		f := finding{bug: ownersCollide, field: x.field, what: what, cause: cause, owners: pair}
		v.report(f, func(owners []map[string]any) bool {
			_, again := v.collision(s, owners[0], owners[1])
			return again == cause
		})
	}
}

// neighbourOf returns another name that is as valid.
func neighbourOf(name string) string {
	if name[0] == 'x' {
		return "y" + name[1:]
	}
	return "x" + name[1:]
}

// collision returns empty strings if two owners of one namespace keep out of each other's way.
func (v *verifier) collision(s *sample, first, second map[string]any) (what, cause string) {
	ours, theirs := v.renderOnce(first, s.inputs).objects, v.renderOnce(second, s.inputs).objects
	// Where the spec gives a name, it is for users to choose different names.
	written := slices.Collect(maps.Values(flat.Of(map[string]any{"spec": first["spec"]})))
	isChosen := func(text string) bool { return slices.Contains(written, strconv.Quote(text)) }

	for _, obj := range ours {
		isSame := func(other *unstructured.Unstructured) bool {
			return describe(other) == describe(obj) && other.GetNamespace() == obj.GetNamespace()
		}
		if slices.ContainsFunc(theirs, isSame) && !isChosen(obj.GetName()) && !isDefinition(obj) {
			return "both have the " + describe(obj), "name of " + obj.GetKind()
		}
	}
	for _, obj := range ours {
		selector := selectorOf(obj)
		selects := func(workload *unstructured.Unstructured) bool {
			pod, found, _ := unstructured.NestedStringMap(workload.Object, "spec", "template", "metadata", "labels")
			return found && selector.Matches(labels.Set(pod))
		}
		if i := slices.IndexFunc(theirs, selects); i >= 0 {
			what = fmt.Sprintf("the selector of %s, which is %s, matches the pods of %s",
				describe(obj), selector, describe(theirs[i]))
			return what, selector.String()
		}
	}
	return "", ""
}

// selectorOf returns the pods that a Service, a workload or a disruption budget selects.
func selectorOf(obj *unstructured.Unstructured) labels.Selector {
	content, _, _ := unstructured.NestedMap(obj.Object, "spec", "selector")
	if obj.GetKind() == "Service" {
		content = map[string]any{"matchLabels": content}
	}
	var selector metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &selector) != nil {
		return labels.Nothing()
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil || parsed.Empty() {
		return labels.Nothing()
	}
	return parsed
}
