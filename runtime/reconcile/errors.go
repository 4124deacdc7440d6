package reconcile

import (
	"errors"
	"time"
)

// errGone ends a pass whose object was deleted or replaced. That is success.
var errGone = errors.New("the object is gone")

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
