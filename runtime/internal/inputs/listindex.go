package inputs

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// A listIndex finds the lists of one kind that an object is in, without trying each selector.
//
// Owners mostly list with the same label keys and different values. So lists are grouped by the
// keys of which their selectors require one value, and then by namespace and those values.
type listIndex map[string]map[listValues][]*entry

type listValues struct {
	// namespace is empty for lists of all namespaces.
	namespace string
	values    string
}

// placeOf returns where a list is in the index. Commas join the keys and the values.
func placeOf(e *entry) (keys string, place listValues) {
	var names, values []string
	requirements, _ := e.selector.Requirements()
	for _, requirement := range requirements {
		if value, exact := e.selector.RequiresExactMatch(requirement.Key()); exact {
			names, values = append(names, requirement.Key()), append(values, value)
		}
	}
	return strings.Join(names, ","), listValues{e.input.key.Namespace, strings.Join(values, ",")}
}

func (x listIndex) add(e *entry) {
	keys, place := placeOf(e)
	if x[keys] == nil {
		x[keys] = map[listValues][]*entry{}
	}
	x[keys][place] = append(x[keys][place], e)
}

func (x listIndex) remove(e *entry) {
	keys, place := placeOf(e)
	x[keys][place] = slices.DeleteFunc(x[keys][place], func(other *entry) bool { return other == e })
	if len(x[keys][place]) == 0 {
		delete(x[keys], place)
	}
	if len(x[keys]) == 0 {
		delete(x, keys)
	}
}

// affectedBy returns the lists that an object was in before a change, or is in after it. It may repeat a list.
func (x listIndex) affectedBy(change metawatch.Change) []*entry {
	var lists []*entry
	for _, state := range []metawatch.State{change.Before, change.After} {
		if state.Exists() {
			lists = append(lists, x.containing(change.Key.Namespace, state.Labels)...)
		}
	}
	return lists
}

func (x listIndex) containing(namespace string, objectLabels labels.Labels) []*entry {
	var lists []*entry
	for keys, byValues := range x {
		values := strings.Split(keys, ",")
		for i, key := range values {
			values[i] = objectLabels.Get(key)
		}
		joined := strings.Join(values, ",")
		for _, e := range slices.Concat(byValues[listValues{namespace, joined}], byValues[listValues{"", joined}]) {
			if e.selector.Matches(objectLabels) {
				lists = append(lists, e)
			}
		}
	}
	return lists
}
