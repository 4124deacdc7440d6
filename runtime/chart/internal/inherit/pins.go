package inherit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
)

// Pins are the fields that keep Helm's value, by path.
type Pins map[string]Pin

// A Pin stands for as long as we render what we did when it was made.
type Pin struct {
	// Ours is the hash of that.
	Ours  string          `json:"ours"`
	Helms json.RawMessage `json:"helms"`
}

// NewPins pins each field that is made up: it differs between ours and again, which is the
// same rendering with other random values. If Helm rendered the same chart, the annotations
// of pods are pinned too, since a checksum there may be of values that Helm threw away.
func NewPins(ours, again, helms Fields, sameChart bool) Pins {
	pins := Pins{}
	for path, our := range ours {
		madeUp := our != again[path]
		if isPodAnnotation(path) {
			madeUp = sameChart
		}
		if helm, ok := helms[path]; ok && madeUp && helm != our {
			encoded, _ := json.Marshal(helm) // It came from JSON.
			pins[path] = Pin{Ours: hash(our), Helms: encoded}
		}
	}
	return pins
}

// Apply gives objects the values of the pins that still stand, and returns those pins.
//
// Helm's certificates and keys belong together, so all give way to ours when one does, when
// we have made a new one, or when one is due. The checksums go with them, so that pods restart.
func (p Pins) Apply(objects []*unstructured.Unstructured, newCertificate bool, now time.Time) Pins {
	if len(p) == 0 {
		return nil
	}
	standing, ours := maps.Clone(p), FieldsOf(objects)
	replaceAll := false
	for path, pin := range p {
		our, rendered := ours[path]
		changed := rendered && hash(our) != pin.Ours
		if changed {
			delete(standing, path)
		}
		if text := pin.pem(); text != "" {
			replaceAll = replaceAll || changed || newCertificate || generated.Due(generated.RenewalOf(text), now)
		}
	}
	maps.DeleteFunc(standing, func(path string, pin Pin) bool { return replaceAll && (pin.pem() != "" || isPodAnnotation(path)) })
	replaceScalars(objects, func(path string, value any) any {
		var helms any
		if pin, ok := standing[path]; ok && utiljson.Unmarshal(pin.Helms, &helms) == nil {
			return helms
		}
		return value
	})
	return standing
}

// Renewal returns the earliest time at which a pinned certificate is due, or zero.
func (p Pins) Renewal() (earliest time.Time) {
	for _, pin := range p {
		earliest = generated.Earlier(earliest, generated.RenewalOf(pin.pem()))
	}
	return earliest
}

// pem returns the certificate or key that the pin holds, or "".
func (p Pin) pem() string {
	var text string
	_ = json.Unmarshal(p.Helms, &text) // A number is no certificate.
	if plain, ok := decoded(text); ok {
		text = plain
	}
	if !strings.Contains(text, "-----BEGIN ") {
		return ""
	}
	return text
}

func hash(value any) string { return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, value))) }
