package object

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// A Path leads to a field, as in spec.containers[name=app].image or
// metadata.labels[example.com/tier].
type Path []Step

// A Step enters a field of an object or, if Item is set, the list item whose
// Field has the given Value.
type Step struct {
	Field string
	Item  bool
	Value string
}

// Paths that several packages use.
var (
	Labels      = Path{{Field: "metadata"}, {Field: "labels"}}
	Annotations = Path{{Field: "metadata"}, {Field: "annotations"}}
	Replicas    = Path{{Field: "spec"}, {Field: "replicas"}}
)

var stepPattern = regexp.MustCompile(`^(?:\.([^.\[\]\s]+)|\[([^\[\]=]+)(=[^\[\]]+)?\])`)

// ParsePath reads a path, which must start and end at a field.
func ParsePath(text string) (Path, error) {
	var path Path
	for rest := "." + strings.TrimPrefix(text, "."); rest != ""; {
		match := stepPattern.FindStringSubmatch(rest)
		if match == nil || strings.Contains(match[0], "*") || match[1] != "" && strings.Contains(match[1], "/") ||
			match[3] == "" && match[2] != "" && strings.Trim(match[2], "0123456789") == "" {
			return nil, fmt.Errorf("cannot read the path %q: write it like spec.containers[name=app].image or data[app.conf]", text)
		}
		value, item := strings.CutPrefix(match[3], "=")
		path = append(path, Step{Field: match[1] + match[2], Item: item, Value: value})
		rest = rest[len(match[0]):]
	}
	if path[len(path)-1].Item {
		return nil, fmt.Errorf("the path %q must end at a field, not at a list item", text)
	}
	return path, nil
}

// Child returns the path to a field of what p leads to.
func (p Path) Child(field string) Path { return append(slices.Clip(p), Step{Field: field}) }

// String returns the path as [ParsePath] reads it.
func (p Path) String() string {
	text := ""
	for _, step := range p {
		if step.Item {
			text += "[" + step.Field + "=" + step.Value + "]"
		} else {
			text = jsonpath.Child(text, step.Field)
		}
	}
	return text
}

// Selects reports whether s, an item step, selects the item with these fields.
func (s Step) Selects(fields map[string]any) bool { return fmt.Sprint(fields[s.Field]) == s.Value }

func (s Step) enter(value any) any {
	if !s.Item {
		fields, _ := value.(map[string]any)
		return fields[s.Field]
	}
	list, _ := value.([]any)
	for _, item := range list {
		if fields, _ := item.(map[string]any); s.Selects(fields) {
			return item
		}
	}
	return nil
}

// Get returns the value at p, without copying, or nil.
func (p Path) Get(content map[string]any) any {
	var value any = content
	for _, step := range p {
		value = step.enter(value)
	}
	return value
}

// Set stores value at p. It adds the objects on the way, but never a list item.
func (p Path) Set(content map[string]any, value any) {
	parent, last := p[:len(p)-1], p[len(p)-1]
	switch holder := parent.Get(content).(type) {
	case map[string]any:
		holder[last.Field] = value
	case nil:
		if !parent[len(parent)-1].Item {
			parent.Set(content, map[string]any{last.Field: value})
		}
	}
}

// Copy sets the field at p in one object to its value in another, if it has one there.
func (p Path) Copy(from, to map[string]any) {
	if value := p.Get(from); value != nil {
		p.Set(to, runtime.DeepCopyJSONValue(value))
	}
}

// Remove deletes the field at p.
func (p Path) Remove(content map[string]any) {
	holder, _ := p[:len(p)-1].Get(content).(map[string]any)
	delete(holder, p[len(p)-1].Field)
}
