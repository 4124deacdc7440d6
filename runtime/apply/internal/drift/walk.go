package drift

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// A walker goes through a desired object, the live one and our managedFields entry
// together. Whoever changes a field takes it from us, so ownership shows most
// drift without knowing any default. Values show the rest: a new order, and edits
// beneath what looks like a single value.
type walker struct {
	manager string
	live    *unstructured.Unstructured
	builtIn bool // the server may respell a quantity, or default a zero
	secret  bool // the digest does not show a value that became empty
	drifts  []Drift
}

func (w *walker) report(at fields.Trail, held any) {
	w.drifts = append(w.drifts, Drift{Path: at.String(), Manager: fields.OtherOwner(w.live, w.manager, at), held: held})
}

func (w *walker) object(want map[string]any, sharedList string) {
	owned := fields.Applied(w.live, w.manager)
	for name := range want {
		at, have := fields.TrailTo(name), w.live.Object[name]
		switch name {
		case "apiVersion", "kind":
		case "metadata":
			metadata := maps.Clone(object.Map(want, name))
			delete(metadata, "name") // Nobody owns an identity.
			delete(metadata, "namespace")
			w.value(at, metadata, have, owned.Child("f:"+name))
		case sharedList:
			w.shared(at, want[name], have)
		default:
			w.value(at, want[name], have, owned.Child("f:"+name))
		}
	}
}

// value compares one field, whose node in our entry is owned.
func (w *walker) value(at fields.Trail, want, have any, owned fields.Tree) {
	switch want := want.(type) {
	case map[string]any:
		w.entries(at, want, have, owned)
	case []any:
		w.list(at, want, have, owned)
	case nil: // The server stores a null, drops it or defaults it.
		if have != nil && owned == nil {
			w.report(at, have)
		}
	default:
		// A zero that we still own was dropped or defaulted by the server.
		if owned == nil {
			w.report(at, have)
		} else if !isZero(want) || w.secret {
			w.atomic(at, want, have)
		}
	}
}

func (w *walker) entries(at fields.Trail, want map[string]any, have any, owned fields.Tree) {
	held, _ := have.(map[string]any)
	switch {
	case owned.Whole():
		w.atomic(at, want, have)
	case owned == nil && (len(want) == 0 || held == nil):
		w.report(at, have)
	default:
		before := len(w.drifts)
		for name, child := range want {
			w.value(at.Field(name), child, held[name], owned.Child("f:"+name))
		}
		if owned == nil && len(w.drifts) > before {
			w.narrow(at, want, have, before)
		}
	}
}

func (w *walker) list(at fields.Trail, want []any, have any, owned fields.Tree) {
	held, _ := have.([]any)
	switch {
	case owned.Whole():
		w.atomic(at, want, have)
	case owned == nil && len(want) == 0 && (len(held) == 0 || w.isKeyed(at)):
		// An empty keyed list is never recorded.
	case owned == nil:
		w.report(at, have)
	default:
		w.items(at, want, held, owned)
	}
}

// isKeyed reports whether some manager owns single items of the list, which an apply then leaves alone.
func (w *walker) isKeyed(at fields.Trail) bool {
	return slices.ContainsFunc(fields.Entries(w.live), func(entry fields.Entry) bool {
		return len(entry.Fields.At(at)) > 0
	})
}

// narrow handles a map that another writer took whole, which costs us every field
// in it. It keeps only the drifts since before whose values differ, if there are any.
func (w *walker) narrow(at fields.Trail, want, have any, before int) {
	changed := walker{manager: w.manager, live: w.live, builtIn: w.builtIn}
	changed.atomic(at, want, have)
	if len(changed.drifts) > 0 {
		w.drifts = append(w.drifts[:before], changed.drifts...)
	}
}

// items compares a list whose items are owned one by one. Others' items may lie between ours.
func (w *walker) items(at fields.Trail, want, held []any, owned fields.Tree) {
	keys, live := fields.PairKeys(want, owned.ItemKeys()), fields.Index{Items: held}
	previous, intact := -1, true
	for i, item := range want {
		position := -1
		if key := keys[i]; key != nil {
			position = live.Find(key)
			if position >= 0 {
				w.value(at.Child(key.Raw), item, held[position], owned.Child(key.Raw))
			}
		} else if intact && owned.Child(fields.ValueKey(item)) != nil {
			isItem := func(other any) bool { return fields.EqualScalars(item, other) }
			position = previous + 1 + slices.IndexFunc(held[previous+1:], isItem)
		}
		intact = intact && position > previous
		previous = position
	}
	if !intact {
		w.report(at, held)
	}
}

// atomic compares beneath a node that is owned whole, where the server may have added defaults.
func (w *walker) atomic(at fields.Trail, want, have any) {
	switch want := want.(type) {
	case map[string]any:
		held, isMap := have.(map[string]any)
		if !isMap && have != nil {
			w.report(at, have)
			return
		}
		for name, child := range want {
			w.atomic(at.Field(name), child, held[name])
		}
	case []any:
		held, isList := have.([]any)
		if len(held) != len(want) || !isList && have != nil {
			w.report(at, have)
			return
		}
		for i := range want {
			w.atomic(at.Index(i), want[i], held[i])
		}
	default:
		// The server drops a zero, and in a built-in kind may default it, as it does a roleRef's apiGroup.
		if unset := isZero(want) && (have == nil || w.builtIn); !unset && !w.equal(want, have) {
			w.report(at, have)
		}
	}
}

// shared compares a list of names that others add to, and thereby take from us.
func (w *walker) shared(at fields.Trail, want, have any) {
	for _, item := range object.Items(want) {
		isItem := func(other map[string]any) bool { return reflect.DeepEqual(item, other) }
		if !slices.ContainsFunc(object.Items(have), isItem) {
			w.report(at, have)
			return
		}
	}
}

func (w *walker) equal(want, have any) bool {
	if fields.EqualScalars(want, have) {
		return true
	}
	held, ok := have.(string)
	if !ok || !w.builtIn || convert.IsExcessiveQuantity(fmt.Append(nil, want)) {
		return false
	}
	// Only the server's own spelling counts, so that "1" is not taken for "1000m".
	quantity, err := resource.ParseQuantity(fmt.Sprint(want))
	return err == nil && quantity.String() == held
}

func isZero(value any) bool { return value == nil || reflect.ValueOf(value).IsZero() }
