package drift

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A Change is one field that a write changed, or would change.
type Change struct {
	Path string
	// From and To are JSON, and empty where the field is absent. For a Secret they are "(hidden)".
	From, To string
}

const hidden = "(hidden)"

// unreported are the fields that change with every write.
var unreported = []string{
	"status", "metadata.uid", "metadata.creationTimestamp", "metadata.generation", "metadata.resourceVersion",
	"metadata.managedFields", jsonpath.Child("metadata.annotations", wellknown.DigestAnnotation),
}

// Diff lists the fields that differ between two states of an object.
func Diff(before, after *unstructured.Unstructured) []Change {
	d := differ{secret: after.GroupVersionKind().GroupKind() == object.Secret}
	d.compare("", before.Object, after.Object)
	return d.changes
}

type differ struct {
	secret  bool
	changes []Change
}

func (d *differ) compare(path string, from, to any) {
	if reflect.DeepEqual(from, to) || slices.Contains(unreported, path) {
		return
	}
	fromFields, _ := from.(map[string]any)
	toFields, _ := to.(map[string]any)
	if len(fromFields)+len(toFields) > 0 && (fromFields != nil || from == nil) && (toFields != nil || to == nil) {
		for _, field := range keysOfBoth(fromFields, toFields) {
			d.compare(jsonpath.Child(path, field), fromFields[field], toFields[field])
		}
		return
	}
	explained := d.compareItems(path, from, to)
	if !explained {
		d.add(path, from, to)
	}
}

func (d *differ) add(path string, from, to any) {
	d.changes = append(d.changes, Change{Path: path, From: d.show(from), To: d.show(to)})
}

// compareItems goes into two lists if their items can be paired, by name or by
// position. It reports whether that explained the difference, as it does not for a new order.
func (d *differ) compareItems(path string, from, to any) bool {
	fromList, _ := from.([]any)
	toList, _ := to.([]any)
	fromNamed, toNamed := byName(fromList), byName(toList)
	before := len(d.changes)
	switch {
	case (fromList != nil || from == nil) && (toList != nil || to == nil) && fromNamed != nil && toNamed != nil:
		for _, name := range keysOfBoth(fromNamed, toNamed) {
			item := path + "[name=" + name + "]"
			if fromNamed[name] == nil || toNamed[name] == nil {
				d.add(item, fromNamed[name], toNamed[name])
			} else {
				d.compare(item, fromNamed[name], toNamed[name])
			}
		}
	case len(fromList) == len(toList):
		for i := range fromList {
			d.compare(fmt.Sprintf("%s[%d]", path, i), fromList[i], toList[i])
		}
	}
	return len(d.changes) > before
}

// byName returns nil unless every item has a name of its own.
func byName(list []any) map[string]any {
	named := map[string]any{}
	for _, item := range object.Items(list) {
		if name, ok := item["name"].(string); ok {
			named[name] = item
		}
	}
	if len(named) < len(list) {
		return nil
	}
	return named
}

func keysOfBoth(a, b map[string]any) []string {
	return sets.List(sets.KeySet(a).Union(sets.KeySet(b)))
}

func (d *differ) show(value any) string {
	switch {
	case value == nil:
		return ""
	case d.secret:
		return hidden
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It cannot fail.
	return strings.TrimSpace(text.String())
}
