package drift

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A walker goes through a desired object, the live one and our managedFields entry
// together. Whoever changes a field takes it from us, so ownership shows most
// drift without knowing any default. Values show the rest: a new order, and edits
// beneath what looks like a single value.
type walker struct {
	manager    string
	live       *unstructured.Unstructured
	quantities bool // the server may respell a quantity
	secret     bool // the digest does not show a value that became empty
	drifts     []Drift
}

// A place is a path, which is spelled out only if there is drift to report.
type place struct {
	parent *place
	field  string
	key    *itemKey // set for a keyed list item
	index  *int     // set for any other list item
}

func (p *place) child(field string) *place { return &place{parent: p, field: field} }

func (p *place) spell() (path string, trail []string) {
	if p == nil {
		return "", nil
	}
	path, trail = p.parent.spell()
	switch {
	case p.key != nil:
		return path + p.key.String(), append(trail, p.key.raw)
	case p.index != nil:
		return fmt.Sprintf("%s[%d]", path, *p.index), trail
	}
	return object.Spell(path, p.field), append(trail, "f:"+p.field)
}

func (w *walker) report(at *place, held any) {
	path, trail := at.spell()
	w.drifts = append(w.drifts, Drift{Path: path, Manager: blame(w.live, w.manager, trail), held: held})
}

func (w *walker) object(want map[string]any, sharedList string) {
	owned := Applied(w.live, w.manager)
	for _, field := range slices.Sorted(maps.Keys(want)) {
		at, have := &place{field: field}, w.live.Object[field]
		switch field {
		case "apiVersion", "kind":
		case "metadata":
			metadata := maps.Clone(object.Map(want, field))
			delete(metadata, "name") // Nobody owns an identity.
			delete(metadata, "namespace")
			w.value(at, metadata, have, owned.child("f:"+field))
		case sharedList:
			w.shared(at, want[field], have)
		default:
			w.value(at, want[field], have, owned.child("f:"+field))
		}
	}
}

// value compares one field, whose node in our entry is owned.
func (w *walker) value(at *place, want, have any, owned Fields) {
	switch want := want.(type) {
	case map[string]any:
		w.fields(at, want, have, owned)
	case []any:
		w.list(at, want, have, owned)
	default:
		// A zero that we still own was dropped or defaulted by the server.
		if owned == nil {
			w.report(at, have)
		} else if !isZero(want) || w.secret {
			w.atomic(at, want, have)
		}
	}
}

func (w *walker) fields(at *place, want map[string]any, have any, owned Fields) {
	held, _ := have.(map[string]any)
	switch {
	case owned.whole():
		w.atomic(at, want, have)
	case owned == nil && (len(want) == 0 || held == nil):
		w.report(at, have)
	default:
		before := len(w.drifts)
		for _, field := range slices.Sorted(maps.Keys(want)) {
			w.value(at.child(field), want[field], held[field], owned.child("f:"+field))
		}
		if owned == nil {
			w.narrow(at, want, have, before)
		}
	}
}

func (w *walker) list(at *place, want []any, have any, owned Fields) {
	held, _ := have.([]any)
	switch {
	case owned.whole():
		w.atomic(at, want, have)
	case owned == nil && len(want)+len(held) == 0: // An empty keyed list is never recorded.
	case owned == nil:
		w.report(at, have)
	default:
		w.items(at, want, held, owned)
	}
}

// narrow handles a map that another writer took whole, which costs us every field
// in it. It keeps only the drifts since before whose values differ, if there are any.
func (w *walker) narrow(at *place, want, have any, before int) {
	changed := walker{manager: w.manager, live: w.live, quantities: w.quantities}
	if changed.atomic(at, want, have); len(changed.drifts) > 0 {
		w.drifts = append(w.drifts[:before], changed.drifts...)
	}
}

// items compares a list whose items are owned one by one. Others' items may lie between ours.
func (w *walker) items(at *place, want, held []any, owned Fields) {
	keys, live := pairKeys(want, owned.itemKeys()), itemIndex{items: held}
	previous, intact := -1, true
	for i, item := range want {
		position := -1
		if key := keys[i]; key != nil {
			if position = live.find(key, false, nil); position >= 0 {
				w.value(&place{parent: at, key: key}, item, held[position], owned.child(key.raw))
			}
		} else if intact && owned.child(setKey(item)) != nil {
			position = previous + 1 + slices.IndexFunc(held[previous+1:], func(other any) bool { return equalScalars(item, other) })
		}
		intact = intact && position > previous
		previous = position
	}
	if !intact {
		w.report(at, held)
	}
}

func setKey(item any) string {
	text, _ := json.Marshal(item) // It cannot fail.
	return "v:" + string(text)
}

// atomic compares beneath a node that is owned whole, where the server may have added defaults.
func (w *walker) atomic(at *place, want, have any) {
	switch want := want.(type) {
	case map[string]any:
		held, _ := have.(map[string]any)
		for _, field := range slices.Sorted(maps.Keys(want)) {
			w.atomic(at.child(field), want[field], held[field])
		}
	case []any:
		held, _ := have.([]any)
		if len(held) != len(want) {
			w.report(at, have)
			return
		}
		for i := range want {
			w.atomic(&place{parent: at, index: &i}, want[i], held[i])
		}
	default:
		if !w.equal(want, have) && (have != nil || !isZero(want)) {
			w.report(at, have)
		}
	}
}

// shared compares a list of names that others add to, and thereby take from us.
func (w *walker) shared(at *place, want, have any) {
	for _, item := range object.Items(want) {
		if !slices.ContainsFunc(object.Items(have), func(other map[string]any) bool { return reflect.DeepEqual(item, other) }) {
			w.report(at, have)
			return
		}
	}
}

// plausibleQuantity leaves out long numbers and exponents, such as a hex token with
// one e in it. Parsing those can take minutes.
var plausibleQuantity = regexp.MustCompile(`^[-+]?[\d.]{1,40}([a-zA-Z]{0,2}|[eE][-+]?\d{1,3})$`)

func (w *walker) equal(want, have any) bool {
	if equalScalars(want, have) {
		return true
	}
	held, ok := have.(string)
	if !ok || !w.quantities || !plausibleQuantity.MatchString(fmt.Sprint(want)) {
		return false
	}
	// Only the server's own spelling counts, so that "1" is not taken for "1000m".
	quantity, err := resource.ParseQuantity(fmt.Sprint(want))
	return err == nil && quantity.String() == held
}

func equalScalars(a, b any) bool {
	if whole, ok := a.(int64); ok {
		return b == whole || b == float64(whole)
	}
	return reflect.DeepEqual(a, b)
}

func isZero(value any) bool { return value == nil || reflect.ValueOf(value).IsZero() }
