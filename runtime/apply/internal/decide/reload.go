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
	// Key is set if the input is the Secret that owns the workload. A Secret's sum is keyed with its UID, which
	// owner references and Events give away for an owner. So its sum is keyed again, with what only the Secret holds.
	Key string
}

// sumLength is how many bytes of each sum are stored.
const sumLength = 8

// entryName returns the name under which the input is listed. A sum that is keyed twice has a name of its own, which
// a release that does not know such sums takes for another input's, and so restarts nothing.
func (s InputState) entryName() string {
	if s.Key != "" {
		return "Owner/" + s.ID.Name
	}
	return s.ID.Kind + "/" + s.ID.Name
}

// keyed returns a sum, in hex, as it is stored for the input.
func (s InputState) keyed(sum string) string {
	if s.Key == "" || sum == "" {
		return sum
	}
	return object.Hash(s.Key, sum)[:2*sumLength]
}

// listedIn returns the sum that a workload's annotation has for the input.
func (s InputState) listedIn(inputs string) (sum string, listed bool) {
	_, rest, listed := strings.Cut(inputs, s.entryName()+"=")
	if listed || s.Key == "" {
		sum, _, _ = strings.Cut(rest, ";")
		return sum, listed
	}
	sum, listed = InputState{ID: s.ID}.listedIn(inputs) // It was stored before there was a key.
	return s.keyed(sum), listed
}

// ReloadedFor returns the annotations of a workload whose inputs are now in these states, given the annotations that
// it has. inputs lists each input with the sum of its data. reloaded, on the pod template, changes only if the data
// of an input that was listed before has changed. So turning reloading on restarts nothing, and neither does the loss
// of an input that pods could not start without.
func ReloadedFor(states []InputState, oldInputs, oldReloaded string) (inputs, reloaded string) {
	changed := false
	var text strings.Builder
	for _, state := range states {
		old, listed := state.listedIn(oldInputs)
		sum := old
		if state.Sum != (object.DataSum{}) {
			sum = state.keyed(hex.EncodeToString(state.Sum[:sumLength]))
		}
		changed = changed || listed && sum != old
		text.WriteString(state.entryName() + "=" + sum + ";")
	}
	if !changed {
		return text.String(), oldReloaded
	}
	return text.String(), object.Hash(text.String(), oldReloaded)[:2*sumLength]
}

// ReloadedOn returns the two annotations of a live workload, which may be nil.
func ReloadedOn(live *unstructured.Unstructured) (inputs, reloaded string) {
	if live == nil {
		return "", ""
	}
	reloaded, _ = object.Annotations.Child(wellknown.ReloadedAnnotation).Get(object.PodTemplate(live.Object)).(string)
	return object.Annotation(live, wellknown.InputsAnnotation), reloaded
}
