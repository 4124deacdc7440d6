package reconcile

import (
	"context"
	"time"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// Passed reports whether it is t or later. While it is not, the object being reconciled is woken at t.
// Outside a pass it only reads the clock, which a unit test sets with package testing/synctest.
func Passed(ctx context.Context, t time.Time) bool {
	in := pass.From(ctx).Inputs
	if in == nil {
		return !time.Now().Before(t)
	}
	return in.Passed(t)
}

// ErrNotPolled is what [Poll] returns where nothing outside the cluster is asked, as under the command render.
var ErrNotPolled = inputs.ErrNotPolled

// Poll reads the world outside Kubernetes. It calls get, which must change nothing, with a deadline of
// 10 seconds. It may be called concurrently, and the pass does not count against the loop's workers while it waits.
//
// The answer is kept under key for the object being reconciled, and later calls get it, so do not change it.
// After every, the object is woken to ask again. An error is kept too: for a second at first, and then twice
// as long each time, up to every. A new generation of the object discards its answers. Anything else
// that an answer depends on, such as a pod's UID, belongs in the key.
//
// The text of an error is shortened, and shows no value of a Secret that the pass has read.
// Outside a pass, as in a unit test, each call asks.
func Poll[T any](
	ctx context.Context, key string, every time.Duration, get func(context.Context) (T, error),
) (T, error) {
	return inputs.Poll(ctx, pass.From(ctx).Inputs, key, every, get)
}
