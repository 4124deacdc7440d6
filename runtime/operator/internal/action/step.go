package action

import (
	"context"
	"strings"
)

// A Taker takes the steps of a procedure.
type Taker interface {
	// Admit returns why a step cannot be taken now, or nil.
	Admit(Step) error
	// Take takes a step that was admitted.
	Take(context.Context, Step) error
}

// A Step is one change to the world.
type Step struct {
	Label

	// Either call or change is set, unless the step only changes notes.
	call   *call
	change *change
	// note, if set, changes the owner's status before the server confirms the owner. It returns how to undo that.
	note func() (undo func(), err error)
	// noted is the resource that note adds, if it adds one.
	noted *resourceID
	// verify, if set, checks the status that the server has stored.
	verify func(context.Context) error
	// warns says that people should hear of the step.
	warns bool
}

// A Label names a step.
type Label struct {
	// What says what the step does, and shows no value of a Secret.
	What string
	// Key tells the step from the owner's other steps, and is the same at each attempt. It must not be shown.
	Key string
}

func labelOf(what string) Label { return Label{What: what, Key: what} }

// step returns the step of a Do, a Patch or a Delete.
func (a Action) step() Step {
	step := Step{Label: labelOf(a.String()), call: a.call, change: a.change}
	if a.change != nil {
		step.Key = a.change.key()
	}
	return step
}

func (s Step) typeName() string {
	switch {
	case s.call != nil:
		return "Do"
	case s.change == nil:
		return "Leave"
	case s.change.deletes:
		return "Delete"
	}
	return "Patch"
}

// A StepError says why a step has failed or is held back. The runner has seen to another try.
type StepError struct {
	Label
	Err error
}

// longestWhat leaves room for the cause in a condition and an Event.
const longestWhat = 200

func (e *StepError) Error() string {
	what := e.What
	if len(what) > longestWhat {
		what = strings.ToValidUTF8(what[:longestWhat], "") + "..."
	}
	return what + ": " + e.Err.Error()
}

func (e *StepError) Unwrap() error { return e.Err }

// A Preview is the Taker of a plan, and of a manager that makes only dry runs.
type Preview struct {
	// Steps says what each step would do.
	Steps []string
	// Notes are the names that the steps would add to Status.External, by kind.
	Notes map[string][]string
}

// Admit implements Taker.
func (*Preview) Admit(Step) error { return nil }

// Take implements Taker.
func (p *Preview) Take(_ context.Context, step Step) error {
	p.Steps = append(p.Steps, step.What)
	if id := step.noted; id != nil {
		if p.Notes == nil {
			p.Notes = map[string][]string{}
		}
		p.Notes[id.kind] = append(p.Notes[id.kind], id.name)
	}
	return nil
}
