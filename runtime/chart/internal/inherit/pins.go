package inherit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Pins are the fields that keep Helm's value, by path.
type Pins map[string]Pin

// A Pin stands for as long as we render what we did when it was made.
type Pin struct {
	// Ours is the hash of what we rendered.
	Ours  string          `json:"ours"`
	Helms json.RawMessage `json:"helms"`
}

// Compare pins each field that differs from Helm's and is made up: it differs between ours and again, which
// is the same rendering at another time and with other random values. If Helm rendered the same chart, the
// annotations of pods are pinned too, since a checksum there may be of values that Helm threw away.
// It also returns the other fields that differ.
func Compare(ours, again, helms Fields, sameChart bool) (pins Pins, unexplained []string) {
	pins = Pins{}
	for _, path := range ours.differing(helms) {
		madeUp := ours[path] != again[path]
		if strings.Contains(path, "/template/metadata/annotations/") {
			madeUp = sameChart
		}
		if !madeUp {
			unexplained = append(unexplained, path)
			continue
		}
		encoded, _ := json.Marshal(helms[path]) // It came from JSON.
		pins[path] = Pin{Ours: hash(ours[path]), Helms: encoded}
	}
	return pins, unexplained
}

// Apply gives objects the values of the pins that still stand, and returns those pins.
func (p Pins) Apply(objects []*unstructured.Unstructured) Pins {
	if len(p) == 0 {
		return nil
	}
	standing := maps.Clone(p)
	replaceScalars(objects, func(path string, value any) any {
		pin, ok := p[path]
		if ok && hash(value) == pin.Ours {
			return pin.value()
		}
		delete(standing, path)
		return value
	})
	return standing
}

// Rebase returns pins that stand for after wherever p stands for before. It is for a rendering
// that changes only because it has recovered values which were pinned, and drops those pins.
func (p Pins) Rebase(before, after Fields) Pins {
	rebased := maps.Clone(p)
	for path, pin := range p {
		switch {
		case hash(before[path]) != pin.Ours:
		case after[path] == pin.value():
			delete(rebased, path)
		default:
			rebased[path] = Pin{Ours: hash(after[path]), Helms: pin.Helms}
		}
	}
	return rebased
}

func (p Pin) value() (value any) {
	_ = utiljson.Unmarshal(p.Helms, &value) // It was decoded as a part of the release.
	return value
}

func hash(value any) string { return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, value))) }
