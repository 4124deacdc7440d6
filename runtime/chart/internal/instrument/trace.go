package instrument

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"text/template"
)

// The limits of one rendering. They are far above what real charts use, and stop values that send a template into an endless loop.
const (
	maxDepth = 1000
	maxSteps = 1_000_000
	maxBytes = 256 << 20
)

// A Trace follows one rendering of rewritten templates.
type Trace struct {
	rewriter Rewriter
	// interrupted returns an error once the rendering should stop.
	interrupted  func() error
	stack        []frame
	steps, bytes int
}

// A frame is a file, an include or the present turn of a loop.
type frame struct {
	name string
	// turns is how many a loop has begun.
	turns int
	// calls is set for a file, and counts the calls that have had each name.
	calls map[string]int
}

// NewTrace returns a Trace that fails the rendering when ctx ends.
func (r Rewriter) NewTrace(ctx context.Context) *Trace {
	return &Trace{rewriter: r, interrupted: func() error { return context.Cause(ctx) }, stack: []frame{{calls: map[string]int{}}}}
}

// Funcs returns the functions that rewritten templates need.
func (t *Trace) Funcs() template.FuncMap {
	return template.FuncMap{
		beginFile: func(scope any, file string) (string, error) {
			// Aliases of one subchart have the same files under different base paths.
			return "", t.push(frame{name: stringAt(scope, "Template", "BasePath") + " " + file, calls: map[string]int{}})
		},
		push:  func(call string) (string, error) { return "", t.push(frame{name: call}) },
		enter: func(call, name string) (string, error) { return name, t.push(frame{name: call}) },
		enterText: func(call, text string) (string, error) {
			if err := t.push(frame{name: call}); err != nil {
				return "", err
			}
			return t.rewriter.rewrite(text, "", true)
		},
		leave: func(output string) (string, error) {
			t.stack = t.stack[:len(t.stack)-1]
			return output, t.Spend(len(output))
		},
		next: t.next,
		measure: func(result any) (any, error) {
			text, _ := result.(string)
			return result, t.Spend(len(text))
		},
	}
}

// Place returns a name for a call that is being made: the file, the includes and the items
// of loops that lead to it. A file that another includes, as for a checksum, has the same
// places as it has by itself.
func (t *Trace) Place(call string) string {
	file := len(t.stack) - 1
	for t.stack[file].calls == nil {
		file--
	}
	var names []string
	for _, f := range t.stack[file:] {
		names = append(names, f.name)
	}
	place := strings.Join(append(names, call), "\n")
	t.stack[file].calls[place]++
	return place + "\n" + strconv.Itoa(t.stack[file].calls[place])
}

// Spend counts a step that handles size bytes, and fails past a limit.
func (t *Trace) Spend(size int) error {
	t.steps, t.bytes = t.steps+1, t.bytes+min(max(size, 0), maxBytes+1)
	switch {
	case t.steps > maxSteps:
		return fmt.Errorf("the templates take more than the limit of %d steps", maxSteps)
	case t.bytes > maxBytes:
		return fmt.Errorf("the templates handle more than the limit of %d MiB of text", maxBytes>>20)
	}
	return t.interrupted()
}

func (t *Trace) push(f frame) error {
	if t.stack = append(t.stack, f); len(t.stack) > maxDepth {
		return fmt.Errorf("the templates nest more deeply than the limit of %d levels", maxDepth)
	}
	return t.Spend(0)
}

// next names a turn of a loop after its item where it can, so that a new item does not shift the others' values.
func (t *Trace) next(bodySize int, key, item any) (string, error) {
	loop := &t.stack[len(t.stack)-1]
	loop.turns++
	loop.name = strconv.Itoa(loop.turns)
	for _, name := range []string{stringAt(key), stringAt(item), stringAt(item, "name"), stringAt(item, "username"), stringAt(item, "user")} {
		if name != "" {
			loop.name = "=" + name
			break
		}
	}
	return "", t.Spend(bodySize)
}

// stringAt returns the string that keys lead to in nested maps, or "".
func stringAt(value any, keys ...string) string {
	for _, key := range keys {
		fields := reflect.ValueOf(value)
		if fields.Kind() != reflect.Map || fields.Type().Key() != reflect.TypeFor[string]() {
			return ""
		}
		field := fields.MapIndex(reflect.ValueOf(key))
		if !field.IsValid() {
			return ""
		}
		value = field.Interface()
	}
	text, _ := value.(string)
	return text
}
