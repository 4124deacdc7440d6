// Package invalid tells the errors that an owner's spec causes from the errors of the moment.
// Admission refuses an owner only for the first sort.
package invalid

import (
	"errors"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// Mark says that err is the fault of what was asked for. Unlike a terminal error, a loop still retries it.
// Mark returns nil for nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return markedError{err}
}

// Is reports whether err is marked or terminal.
func Is(err error) bool {
	_, marked := errors.AsType[markedError](err)
	return marked || terminal.Is(err)
}

type markedError struct{ error }

func (m markedError) Unwrap() error { return m.error }
