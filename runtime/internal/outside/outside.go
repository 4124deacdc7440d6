// Package outside calls an author's function that talks to a system outside Kubernetes. Whatever
// that function does, the caller gets an answer in time.
package outside

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Call calls f with a context that ends after limit, and returns what f does, or a panic as an error.
// It returns when that context ends even if f does not. returned is closed once f has returned.
func Call[T any](
	ctx context.Context, limit time.Duration, f func(context.Context) (T, error),
) (value T, returned <-chan struct{}, err error) {
	tooLate := fmt.Errorf("no answer within %s: %w", limit, context.DeadlineExceeded)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, tooLate)
	defer cancel()

	result := struct {
		value T
		err   error
	}{err: errors.New("the function ended its goroutine")}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				result.err = fmt.Errorf("panic: %v", cause)
				log.FromContext(ctx).Info("Recovered from a panic", "stack", string(debug.Stack()))
			}
		}()
		result.value, result.err = f(ctx)
	}()

	select {
	case <-done:
		if result.err == nil || ctx.Err() == nil {
			return result.value, done, result.err
		}
	case <-ctx.Done():
	}
	return value, done, context.Cause(ctx)
}
