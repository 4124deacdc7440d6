package reconcile

import (
	"errors"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/retry"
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
	return retry.After(d)
}
