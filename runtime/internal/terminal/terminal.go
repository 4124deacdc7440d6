// Package terminal holds the one rule for errors that retrying cannot mend: an
// error is terminal only if every failure in it is.
package terminal

import (
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// errTerminal matches, and is matched by, every reconcile.TerminalError.
var errTerminal = reconcile.TerminalError(nil)

// Is reports whether every failure in err is terminal. errors.Is would be
// satisfied by one of several joined errors.
func Is(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if own, ok := err.(interface{ Is(error) bool }); ok && own.Is(errTerminal) {
			return true
		}
		if several, ok := err.(interface{ Unwrap() []error }); ok {
			return all(several.Unwrap())
		}
	}
	return false
}

func all(errs []error) bool {
	return len(errs) > 0 && !slices.ContainsFunc(errs, func(err error) bool { return !Is(err) })
}

// Mark makes err terminal. Unlike reconcile.TerminalError, which the result
// matches, it adds nothing to the text and returns nil for nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return markedError{err}
}

type markedError struct{ error }

func (m markedError) Unwrap() error { return m.error }

func (markedError) Is(target error) bool { return errors.Is(errTerminal, target) }

// Join is like errors.Join, but the text is one line, and the result matches
// reconcile.TerminalError only if all of errs are terminal. A single error is
// returned as it is.
func Join(errs ...error) error {
	var failures []error
	for _, err := range errs {
		if err != nil {
			failures = append(failures, err)
		}
	}
	switch len(failures) {
	case 0:
		return nil
	case 1:
		return failures[0]
	}
	return &joinedError{failures}
}

// A joinedError has no Unwrap method, because errors.Is would then find a terminal error among the others.
type joinedError struct{ errs []error }

func (j *joinedError) Error() string {
	texts := make([]string, len(j.errs))
	for i, err := range j.errs {
		texts[i] = err.Error()
	}
	return strings.Join(texts, "; ")
}

func (j *joinedError) Is(target error) bool {
	if errors.Is(errTerminal, target) {
		return all(j.errs)
	}
	return errors.Is(errors.Join(j.errs...), target)
}

func (j *joinedError) As(target any) bool { return errors.As(errors.Join(j.errs...), target) }

// ForController returns err in the form to hand to controller-runtime, which stops
// retrying if any part of an error is terminal. An error that is only partly
// terminal is reduced to its text, so that the other parts are retried.
func ForController(err error) error {
	if errors.Is(err, errTerminal) && !Is(err) {
		return errors.New(err.Error())
	}
	return err
}
