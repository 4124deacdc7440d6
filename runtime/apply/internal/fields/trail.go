package fields

import (
	"slices"
	"strconv"
	"strings"

	k8sjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// A Trail leads to a node of a Tree, by its keys. It is a path in the server's notation.
type Trail []string

// TrailTo returns the trail through the named fields.
func TrailTo(names ...string) Trail {
	trail := make(Trail, len(names))
	for i, name := range names {
		trail[i] = "f:" + name
	}
	return trail
}

// TrailOf returns the trail of path, which must select each list item by the list's whole key.
func TrailOf(path jsonpath.Path) Trail {
	trail := make(Trail, len(path))
	for i, step := range path {
		trail[i] = "f:" + step.Field
		if step.Item {
			key, _ := k8sjson.Marshal(map[string]string{step.Field: step.Value}) // Strings always encode.
			trail[i] = "k:" + string(key)
		}
	}
	return trail
}

// Child returns the trail to the node under key.
func (t Trail) Child(key string) Trail { return append(slices.Clip(t), key) }

// Field returns the trail to the named field.
func (t Trail) Field(name string) Trail { return t.Child("f:" + name) }

// Index returns the trail to an item of a list that has no keys.
func (t Trail) Index(position int) Trail { return t.Child("i:" + strconv.Itoa(position)) }

func (t Trail) last() string { return t[len(t)-1] }

func (t Trail) endsAtItem() bool { return strings.HasPrefix(t.last(), "k:") }

// String returns the trail in the notation of package jsonpath.
func (t Trail) String() string {
	text := ""
	for _, key := range t {
		kind, name, _ := strings.Cut(key, ":")
		if item, ok := parseItemKey(key); ok {
			text += item.String()
		} else if kind == "f" {
			text = jsonpath.Child(text, name)
		} else {
			text += "[" + name + "]"
		}
	}
	return text
}
