package inputs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/outside"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// pollLimit is how long a poll may take.
const pollLimit = 10 * time.Second

// ErrNotPolled is reconcile.ErrNotPolled.
var ErrNotPolled = errors.New("nothing outside the cluster is polled here")

// Poll implements reconcile.Poll. in may be nil, and then every call asks.
func Poll[T any](
	ctx context.Context, in *Inputs, key string, every time.Duration, get func(context.Context) (T, error),
) (value T, err error) {
	switch {
	case every <= 0:
		return value, terminal.Mark(fmt.Errorf("poll %q: the interval is %s, and must be positive", key, every))
	case in == nil:
		value, _, err = outside.Call(ctx, pollLimit, get)
		return value, err
	}
	a, err := in.poll(ctx, key, every, func(ctx context.Context) (any, error) {
		answer, err := get(ctx)
		return &answer, err
	})
	if err != nil {
		return value, fmt.Errorf("poll %q: %w", key, err)
	}
	if a.err != nil {
		return value, a.err
	}
	answer, ok := a.value.(*T)
	if !ok {
		clash := fmt.Errorf("poll %q: the key is in use for another type than %T: choose another", key, value)
		return value, terminal.Mark(clash)
	}
	return *answer, nil
}

// poll returns the answer that is kept under key, and asks first if there is none.
func (in *Inputs) poll(
	ctx context.Context, key string, every time.Duration, get func(context.Context) (any, error),
) (*answer, error) {
	kept, err := in.usePoll(key)
	if err != nil {
		return nil, err
	}
	a, mustAsk := kept.take(key, in.number, every, time.Now())
	if mustAsk {
		value, _, err := WaitOutside(ctx, in, pollLimit, get)
		kept.fill(a, value, err, errors.Is(ctx.Err(), context.Canceled))
	}
	select {
	case <-a.filled:
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	in.setAlarm(alarm{at: a.expiry(every), input: "the poll " + key, cause: "its answer has expired", isPoll: true})
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.acting != nil {
		in.acting.polled[key] = a
	}
	return a, nil
}

// usePoll keeps the answer under key beyond this pass, and returns the owner's answers.
func (in *Inputs) usePoll(key string) (*answers, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ended {
		return nil, errPassOver
	}
	if in.answers == nil {
		in.answers = in.source.answers()
		in.polled = sets.New[string]()
	}
	if in.answers == nil {
		in.doubts.unpolled = true
		return nil, ErrNotPolled
	}
	in.polled.Insert(key)
	return in.answers, nil
}

// WaitOutside is [outside.Call] within a pass. The pass gives up its worker meanwhile, and the
// error is short and shows no value of a Secret that the pass has read.
func WaitOutside[T any](
	ctx context.Context, in *Inputs, limit time.Duration, f func(context.Context) (T, error),
) (value T, returned <-chan struct{}, err error) {
	if in.yieldWorker != nil {
		resume := in.yieldWorker()
		defer resume()
	}
	value, returned, err = outside.Call(ctx, limit, f)
	return value, returned, in.Sanitise(err)
}
