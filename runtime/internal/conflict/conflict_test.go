package conflict_test

import (
	"errors"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/conflict"
)

func TestRetry(t *testing.T) {
	stale, other, unreadable := errors.New("stale"), errors.New("other"), errors.New("unreadable")
	for name, test := range map[string]struct {
		attempts      int
		answers       []error
		refresh, want error
		calls         string // t for try, r for refresh
	}{
		"success":            {3, []error{nil}, nil, nil, "t"},
		"success at last":    {3, []error{stale, stale, nil}, nil, nil, "trtrt"},
		"always stale":       {2, []error{stale, stale}, nil, stale, "trt"},
		"another failure":    {3, []error{stale, other}, nil, other, "trt"},
		"a failed refresh":   {3, []error{stale}, unreadable, unreadable, "tr"},
		"no attempts is one": {0, []error{stale}, nil, stale, "t"},
	} {
		t.Run(name, func(t *testing.T) {
			var calls string
			err := conflict.Retry(test.attempts,
				func() error { calls += "t"; return test.answers[len(calls)/2] },
				func(err error) bool { return errors.Is(err, stale) },
				func() error { calls += "r"; return test.refresh })
			if !errors.Is(err, test.want) || calls != test.calls {
				t.Errorf("got %v after %q, want %v after %q", err, calls, test.want, test.calls)
			}
		})
	}
}
