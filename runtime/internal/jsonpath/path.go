// Package jsonpath names places in decoded JSON. It has the notation that policies,
// our own tables, errors and plans use: spec.containers[name=app].image, or data[app.conf].
package jsonpath

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// A Path leads to a field.
type Path []Step

// A Step enters a field of an object or, if Item is set, the list item whose Field has the given Value.
type Step struct {
	Field string
	Item  bool
	Value string
}

// EachItem is the step that a [Pattern] writes as [*].
var EachItem = Step{Item: true}

// stepSyntax matches .field, [field] or [field=value].
var stepSyntax = regexp.MustCompile(`^(?:\.([^.\[\]\s/*]+)|\[([^\[\]=*]+)(?:=([^\[\]*]+))?\])`)

// Parse reads a user's path, which must start and end at a field.
func Parse(text string) (Path, error) {
	var path Path
	for rest := "." + strings.TrimPrefix(text, "."); rest != ""; {
		step, length := parseStep(rest)
		if length == 0 {
			const advice = "write it like spec.containers[name=app].image or data[app.conf]"
			return nil, fmt.Errorf("cannot read the path %q: %s", text, advice)
		}
		path, rest = append(path, step), rest[length:]
	}
	if path[len(path)-1].Item {
		return nil, fmt.Errorf("the path %q must end at a field, not at a list item", text)
	}
	return path, nil
}

// parseStep reads the step at the start of text. The length is 0 if there is none.
func parseStep(text string) (step Step, length int) {
	match := stepSyntax.FindStringSubmatch(text)
	if match == nil {
		return Step{}, 0
	}
	dotted, bracketed, value := match[1], match[2], match[3]
	isPosition := bracketed != "" && value == "" && strings.Trim(bracketed, "0123456789") == ""
	if isPosition { // An item's position changes when another writer adds an item.
		return Step{}, 0
	}
	return Step{Field: dotted + bracketed, Item: value != "", Value: value}, len(match[0])
}

// Pattern returns a path for one of our own tables, in which [*] stands for each item of a list.
// It panics if text is malformed.
func Pattern(text string) Path {
	var pattern Path
	for i, part := range strings.Split(text, "[*]") {
		if i > 0 {
			pattern = append(pattern, EachItem)
		}
		if part == "" {
			continue
		}
		steps, err := Parse(part)
		if err != nil {
			panic(err)
		}
		pattern = append(pattern, steps...)
	}
	return pattern
}

// Matches yields each value in content that the pattern p leads to, with a path that selects items by name.
func (p Path) Matches(content map[string]any) iter.Seq2[Path, any] {
	return func(yield func(Path, any) bool) { p.match(content, nil, yield) }
}

func (p Path) match(value any, at Path, yield func(Path, any) bool) (more bool) {
	switch {
	case value == nil:
		return true
	case len(p) == 0:
		return yield(at, value)
	case p[0] != EachItem:
		return p[1:].match(p[0].enter(value), append(slices.Clip(at), p[0]), yield)
	}
	items, _ := value.([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		byName := Step{Field: "name", Item: true, Value: fmt.Sprint(fields["name"])}
		if !p[1:].match(item, append(slices.Clip(at), byName), yield) {
			return false
		}
	}
	return true
}

// Child returns the text of the path to a field of what path leads to: spec.replicas, or data[app.conf].
func Child(path, field string) string {
	switch {
	case strings.ContainsAny(field, "./"):
		return path + "[" + field + "]"
	case path == "":
		return field
	}
	return path + "." + field
}

// Child returns the path to a field of what p leads to.
func (p Path) Child(field string) Path { return append(slices.Clip(p), Step{Field: field}) }

// String returns the path as [Parse] reads it.
func (p Path) String() string {
	text := ""
	for _, step := range p {
		if step.Item {
			text += "[" + step.Field + "=" + step.Value + "]"
		} else {
			text = Child(text, step.Field)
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
