package decide

import (
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// An InputState is what is known of a ConfigMap or Secret that a workload reads.
type InputState struct {
	ID object.ID
	// Sum is zero if the input does not exist, or its data is not settled.
	Sum object.DataSum
}

// sumLength is how many bytes of each sum are stored.
const sumLength = 8

// ReloadedFor returns the annotations of a workload whose inputs are now in these states,
// given those that it has. inputs lists each with the sum of its data. reloaded, on the pod
// template, changes only if the data of an input that was listed before has: so turning
// reloading on restarts nothing, and neither does the loss of an input that pods could not start without.
func ReloadedFor(states []InputState, oldInputs, oldReloaded string) (inputs, reloaded string) {
	text, changed := make([]byte, 0, len(oldInputs)), false
	for _, state := range states {
		start := len(text)
		text = append(append(append(append(text, state.ID.Kind...), '/'), state.ID.Name...), '=')
		_, rest, listed := strings.Cut(oldInputs, string(text[start:]))
		old, _, _ := strings.Cut(rest, ";")
		if start = len(text); state.Sum == (object.DataSum{}) {
			text = append(text, old...)
		} else {
			text = hex.AppendEncode(text, state.Sum[:sumLength])
		}
		changed = changed || listed && string(text[start:]) != old
		text = append(text, ';')
	}
	switch {
	case string(text) == oldInputs:
		return oldInputs, oldReloaded
	case changed:
		return string(text), object.Hash(string(text), oldReloaded)[:2*sumLength]
	}
	return string(text), oldReloaded
}

// ReloadedOn returns the two annotations of a live workload, which may be nil.
func ReloadedOn(live *unstructured.Unstructured) (inputs, reloaded string) {
	if live == nil {
		return "", ""
	}
	reloaded, _ = object.Annotations.Child(wellknown.ReloadedAnnotation).Get(object.PodTemplate(live.Object)).(string)
	return object.Annotation(live, wellknown.InputsAnnotation), reloaded
}
