package metawatch

import (
	"maps"
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// A State is all that a watch keeps of an object. The zero State means that there is no such object.
type State struct {
	Version string
	Labels  Labels
}

// Exists reports whether s is the state of an object.
func (s State) Exists() bool { return s.Version != "" }

// A Change takes one object from one state to another.
type Change struct {
	Key           types.NamespacedName
	Before, After State
}

// Labels holds an object's labels as "key=value,key=value,", in a fraction of a map's memory.
// Kubernetes allows neither separator in a key or a value. It implements labels.Labels.
type Labels string

// EncodeLabels returns set as Labels.
func EncodeLabels(set map[string]string) Labels {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(set)) {
		parts = append(parts, key, "=", set[key], ",")
	}
	return Labels(strings.Join(parts, ""))
}

// Lookup returns the value of a label, and whether the label is set.
func (l Labels) Lookup(key string) (value string, exists bool) {
	for pair := range strings.SplitSeq(string(l), ",") {
		name, value, isPair := strings.Cut(pair, "=")
		if isPair && name == key {
			return value, true
		}
	}
	return "", false
}

// Has reports whether a label is set.
func (l Labels) Has(key string) bool {
	_, exists := l.Lookup(key)
	return exists
}

// Get returns the value of a label, or "".
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Matcher returns selector.Matches for a caller that tries many objects. It rules most of them out by
// a search for the pairs that selector requires, which is several times faster than taking labels apart.
func Matcher(selector labels.Selector) func(Labels) bool {
	var pairs []string
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			pairs = append(pairs, requirement.Key()+"="+value+",")
		}
	}
	return func(l Labels) bool {
		lacks := func(pair string) bool { return !strings.Contains(string(l), pair) }
		return !slices.ContainsFunc(pairs, lacks) && selector.Matches(l)
	}
}

func stateOf(item any) (types.NamespacedName, State) {
	object := item.(metav1.Object) // A watch's reflector yields nothing else.
	// Many objects have the same namespace, and the pods of a workload the same labels.
	namespace, objectLabels := unique.Make(object.GetNamespace()), unique.Make(EncodeLabels(object.GetLabels()))
	key := types.NamespacedName{Namespace: namespace.Value(), Name: object.GetName()}
	return key, State{Version: object.GetResourceVersion(), Labels: objectLabels.Value()}
}

func differences(before, after map[types.NamespacedName]State) []Change {
	var changes []Change
	for key, state := range after {
		if before[key] != state {
			changes = append(changes, Change{Key: key, Before: before[key], After: state})
		}
	}
	for key, state := range before {
		if !after[key].Exists() {
			changes = append(changes, Change{Key: key, Before: state})
		}
	}
	return changes
}
