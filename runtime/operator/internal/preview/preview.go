// Package preview decides what admission says of an owner, from what the controller would do with it.
package preview

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/invalid"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// mostWarnings leaves room in the 4,096 bytes of warnings that an API server passes on.
const mostWarnings = 8

// A Forecast is what the controller would do with an owner.
type Forecast struct {
	// Objects is empty if the owner could not be rendered.
	Objects []apply.Outcome
	// Err is what the owner's Ready condition would report.
	Err error
	// Doubtful says that an input was lacking, with which the owner might have worked.
	Doubtful bool
	// DeletesAll says that the owner would have no dependents left.
	DeletesAll bool
}

// Faults returns the failures that only another spec can mend.
func (f Forecast) Faults() []error {
	if f.Doubtful {
		return nil
	}
	return slices.DeleteFunc(f.failures(), func(err error) bool { return !invalid.Is(err) })
}

// failures returns the error of each object or, if no object has failed, the error of the whole.
func (f Forecast) failures() []error {
	var errs []error
	for _, outcome := range f.Objects {
		if outcome.Err != nil {
			errs = append(errs, &apply.ObjectError{Object: outcome.ID, Err: outcome.Err})
		}
	}
	if errs == nil && f.Err != nil {
		return []error{f.Err}
	}
	return errs
}

// NewFaults joins the faults that the owner did not have before its change. It returns nil if there are none.
func (f Forecast) NewFaults(before Forecast) error {
	old := before.failures()
	isOld := func(fault error) bool {
		// A hook that has failed is no fault of a spec which does not run it again.
		return errors.Is(fault, apply.ErrHookFailed) ||
			slices.ContainsFunc(old, func(err error) bool { return err.Error() == fault.Error() })
	}
	return terminal.Join(slices.DeleteFunc(f.Faults(), isOld)...)
}

// Warnings returns what the user of an admitted owner should know: the failure that is expected, the pods
// that restart, and the dependents that go.
func (f Forecast) Warnings() []string {
	var warnings []string
	if f.Err != nil {
		warnings = append(warnings, "it will not be ready as things stand: "+f.Err.Error())
	}
	if f.DeletesAll {
		warnings = append(warnings, "all of its dependents will be deleted")
	}
	for _, outcome := range f.Objects {
		if warning := warningOf(outcome); warning != "" && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	if surplus := len(warnings) - mostWarnings; surplus > 0 {
		return append(warnings[:mostWarnings], fmt.Sprintf("and %d more", surplus))
	}
	return warnings
}

func warningOf(outcome apply.Outcome) string {
	switch {
	case outcome.Hook != "":
		return ""
	case outcome.RestartsPods:
		return fmt.Sprintf("the pods of %s will restart", outcome.ID)
	case outcome.Action == apply.Recreated:
		return fmt.Sprintf("%s will be deleted and created again", outcome.ID)
	case outcome.Action == apply.Deleted:
		return fmt.Sprintf("%s will be deleted", outcome.ID)
	}
	return ""
}
