package instrument

import (
	"fmt"
	"reflect"
	"strings"
	"text/template"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/limit"
)

const (
	maxDepth = 100
	// The limits of a text that is given to tpl. Its parser recurses, and takes far more memory than the text.
	maxTextSize    = 1 << 20
	maxTextActions = 5000
)

// A Trace follows one run of rewritten templates.
type Trace struct {
	rewriter Rewriter
	budget   *limit.Budget
	stack    []frame
}

// A frame is a file, an include or the present turn of a loop.
type frame struct {
	// name is the file's path, the include's name in its template, or the name or number of the loop's item.
	name string
	// calls is set for a file, and counts the calls that have had each name.
	calls map[string]int

	// turns is how many a loop has begun. The other fields describe the present turn's item.
	turns int
	item  any
	named bool
}

// NewTrace returns a Trace that fails the run when budget is used up.
func (r Rewriter) NewTrace(budget *limit.Budget) *Trace {
	return &Trace{rewriter: r, budget: budget, stack: []frame{{calls: map[string]int{}}}}
}

// Funcs returns the functions that rewritten templates need.
func (t *Trace) Funcs() template.FuncMap {
	return template.FuncMap{
		beginFile: t.beginFile,
		enter:     func(call, name string) (string, error) { return name, t.push(frame{name: call}) },
		enterText: t.enterText,
		leave:     t.leave,
		next:      t.next,
		spend:     func(bytes int) (string, error) { return "", t.budget.SpendOnOutput(bytes) },
		measure:   t.measure,
		parsed:    t.measureDocument,
	}
}

func (t *Trace) beginFile(scope any, file string) (string, error) {
	// Aliases of one subchart have the same files under different base paths.
	return "", t.push(frame{name: stringAt(scope, "Template", "BasePath") + " " + file, calls: map[string]int{}})
}

func (t *Trace) enterText(call, text string) (string, error) {
	if actions := strings.Count(text, "{{"); actions > maxTextActions || actions > 0 && len(text) > maxTextSize {
		return "", fmt.Errorf("the text is over the limit of %d MiB or %d actions", maxTextSize>>20, maxTextActions)
	}
	// An error quotes the text once more at each level that it passes, and Helm then formats each level again.
	if err := t.budget.SpendOnOutput(2 * len(text) * len(t.stack)); err != nil {
		return "", err
	}
	if err := t.push(frame{name: call}); err != nil {
		return "", err
	}
	return t.rewriter.rewrite(text, "")
}

func (t *Trace) push(f frame) error {
	t.stack = append(t.stack, f)
	if len(t.stack) > maxDepth {
		return fmt.Errorf("the templates nest more deeply than the limit of %d levels", maxDepth)
	}
	return t.budget.Step()
}

func (t *Trace) leave(output string) string {
	t.stack = t.stack[:len(t.stack)-1]
	return output
}

func (t *Trace) next(textSize int, key, item any) (string, error) {
	t.stack[len(t.stack)-1].beginTurn(key, item)
	if err := t.budget.Step(); err != nil {
		return "", err
	}
	return "", t.budget.SpendOnOutput(textSize)
}

// measure takes and returns a reflect.Value, since a copy would lose the methods of the value's pointer.
func (t *Trace) measure(value reflect.Value) (reflect.Value, error) {
	if !value.IsValid() {
		return value, nil
	}
	size, err := limit.Measure(value.Interface())
	if err != nil {
		return value, err
	}
	return value, t.budget.SpendOnOutput(size.Text)
}

func (t *Trace) measureDocument(text string) (string, error) {
	size, err := limit.MeasureDocument(text)
	if err != nil {
		return "", err
	}
	return text, t.budget.Spend(size.Bytes())
}
