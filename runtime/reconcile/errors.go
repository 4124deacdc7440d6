package reconcile

import (
	"errors"
	"slices"
	"time"

	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// errGone ends a pass whose object was deleted or replaced. That is success.
var errGone = errors.New("the object is gone")

var errTerminal = ctrlreconcile.TerminalError(nil)

// RetryAfter is what a finalizer returns when it has not finished and has not
// failed: it is called again after d, or after a second if d is not positive.
// The error may be wrapped. Joined with another error, it counts as a failure.
func RetryAfter(d time.Duration) error {
	if d <= 0 {
		d = time.Second
	}
	return retryError(d)
}

type retryError time.Duration

func (e retryError) Error() string {
	return "not finished: retry after " + time.Duration(e).String()
}

// retryDelay returns the delay that err asks for, if it says nothing else.
func retryDelay(err error) (time.Duration, bool) {
	for ; err != nil; err = errors.Unwrap(err) {
		if delay, ok := err.(retryError); ok { //nolint:errorlint // errors.As would also look inside joined errors.
			return time.Duration(delay), true
		}
	}
	return 0, false
}

// isTerminal reports whether every failure in err is terminal. errors.Is is content with one.
func isTerminal(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if own, ok := err.(interface{ Is(error) bool }); ok && own.Is(errTerminal) {
			return true
		}
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !isTerminal(err) })
		}
	}
	return false
}

// forController cuts the chain of an error that is only partly terminal, so that the rest is retried.
func forController(err error) error {
	if errors.Is(err, errTerminal) && !isTerminal(err) {
		return errors.New(err.Error())
	}
	return err
}
