package reconciletest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// waitTimeout only delays a test that fails, so it allows for a loaded machine.
	waitTimeout  = time.Minute
	pollInterval = 25 * time.Millisecond
)

// Eventually calls check until it returns nil. After a minute, it ends the test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	require(t, poll(t.Context(), waitTimeout, check))
}

// Gone is a check for Eventually: it returns nil if no object has the kind and name of obj.
func Gone(ctx context.Context, c client.Reader, obj client.Object) error {
	key, live := client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object)
	if err := c.Get(ctx, key, live); err != nil {
		return client.IgnoreNotFound(err)
	}
	return fmt.Errorf("%T %s still exists, with finalizers %q", obj, key, live.GetFinalizers())
}

func poll(ctx context.Context, limit time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %s", limit))
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}
