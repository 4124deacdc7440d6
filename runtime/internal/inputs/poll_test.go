package inputs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

type noCluster struct{ cluster.Cluster }

func (noCluster) GetScheme() *runtime.Scheme { return nil }

// A playedLoop runs the passes of one owner, which reads no object.
type playedLoop struct {
	watcher *Watcher
	owner   Pass
	woken   chan struct{}
}

func newPlayedLoop(t *testing.T) *playedLoop {
	l := &playedLoop{
		watcher: &Watcher{
			cluster: noCluster{}, index: newIndex(),
			timers: map[client.ObjectKey]*time.Timer{}, answers: map[client.ObjectKey]*answers{},
		},
		owner: Pass{Owner: client.ObjectKey{Name: "w"}, UID: types.UID("first"), Generation: 1},
		woken: make(chan struct{}, 10),
	}
	l.watcher.Start(t.Context(), func(client.ObjectKey) { l.woken <- struct{}{} })
	return l
}

func (l *playedLoop) pass(work func(*Inputs)) {
	in, end := l.watcher.Begin(l.owner)
	defer end()
	work(in)
}

// nextWakeUp returns how long it takes until the owner is woken, or -1 if it is not.
func (l *playedLoop) nextWakeUp() time.Duration {
	began := time.Now()
	select {
	case <-l.woken:
		return time.Since(began)
	case <-time.After(1000 * time.Hour):
		return -1
	}
}

func TestPollIsAskedAgainAfter(t *testing.T) {
	const every = 10 * time.Second
	down := errors.New("down")
	for name, test := range map[string]struct {
		errs        []error
		wantSeconds []int
	}{
		"its interval":                    {[]error{nil, nil}, []int{10, 10}},
		"a backoff that ends at that":     {slices.Repeat([]error{down}, 6), []int{1, 2, 4, 8, 10, 10}},
		"a backoff that an answer resets": {[]error{down, down, nil, down}, []int{1, 2, 10, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, calls := newPlayedLoop(t), 0
				for i, wantErr := range test.errs {
					for range 2 { // The second pass gets what was kept.
						l.pass(func(in *Inputs) {
							_, err := Poll(t.Context(), in, "key", every, func(context.Context) (int, error) {
								calls++
								return 0, wantErr
							})
							if !errors.Is(err, wantErr) || calls != i+1 {
								t.Errorf("answer %d is %v after %d calls", i, err, calls)
							}
						})
					}
					if got, want := l.nextWakeUp(), time.Duration(test.wantSeconds[i])*time.Second; got != want {
						t.Errorf("answer %d is kept for %s, want %s", i, got, want)
					}
				}
			})
		})
	}
}

func TestAnswerIsDiscardedBy(t *testing.T) {
	for name, event := range map[string]func(*playedLoop){
		"a new generation":          func(l *playedLoop) { l.owner.Generation++ },
		"a new owner of that name":  func(l *playedLoop) { l.owner.UID = "second" },
		"a pass that does not poll": func(l *playedLoop) { l.pass(func(*Inputs) {}) },
	} {
		t.Run(name, func(t *testing.T) {
			l, calls := newPlayedLoop(t), 0
			poll := func(in *Inputs) {
				_, _ = Poll(t.Context(), in, "key", time.Hour, func(context.Context) (int, error) { calls++; return 0, nil })
			}
			l.pass(poll)
			event(l)
			l.pass(poll)
			if calls != 2 {
				t.Errorf("there were %d calls", calls)
			}

			l.owner.UID = ""
			l.pass(func(*Inputs) {})
			if len(l.watcher.answers)+len(l.watcher.timers) > 0 {
				t.Error("something is kept for an owner that is gone")
			}
		})
	}
}

func TestConcurrentPollsOfOneKeyShareACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		newPlayedLoop(t).pass(func(in *Inputs) {
			var polls sync.WaitGroup
			for range 5 {
				polls.Go(func() {
					got, err := Poll(t.Context(), in, "key", time.Millisecond, func(context.Context) (int64, error) {
						time.Sleep(time.Second)
						return calls.Add(1), nil
					})
					if got != 1 || err != nil {
						t.Errorf("got %d, %v", got, err)
					}
				})
			}
			polls.Wait()
		})
	})
}

func TestPollOutlastsWhateverItsFuncDoes(t *testing.T) {
	for name, test := range map[string]struct {
		get  func(ctx context.Context)
		want string
	}{
		"it hangs":               {func(ctx context.Context) { <-ctx.Done(); time.Sleep(time.Millisecond) }, "10s: no answer within 10s"},
		"it ignores its context": {func(context.Context) { time.Sleep(time.Hour) }, "10s: no answer within 10s"},
		"it panics":              {func(context.Context) { panic("oops") }, "0s: panic: oops"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				newPlayedLoop(t).pass(func(in *Inputs) {
					_, err := Poll(t.Context(), in, "key", time.Minute, func(ctx context.Context) (int, error) {
						test.get(ctx)
						return 0, nil
					})
					if got := fmt.Sprint(time.Since(began), ": ", err); !strings.HasPrefix(got, test.want) {
						t.Errorf("got %q, want %q", got, test.want)
					}
				})
				time.Sleep(time.Hour)
			})
		})
	}
}

func TestMistakenPoll(t *testing.T) {
	number := func(context.Context) (int, error) { return 1, nil }
	newPlayedLoop(t).pass(func(in *Inputs) {
		if _, err := Poll(t.Context(), in, "key", 0, number); !strings.Contains(fmt.Sprint(err), "must be positive") {
			t.Errorf("with no interval: %v", err)
		}
		_, _ = Poll(t.Context(), in, "key", time.Hour, number)
		_, err := Poll(t.Context(), in, "key", time.Hour, func(context.Context) (string, error) { return "", nil })
		if !strings.Contains(fmt.Sprint(err), "in use for another type") {
			t.Errorf("with a key of two types: %v", err)
		}
	})
	if _, err := Poll(t.Context(), InMemory(Memory{}, ""), "key", time.Hour, number); !errors.Is(err, ErrNotPolled) {
		t.Errorf("in memory: %v", err)
	}
	if got, err := Poll(t.Context(), nil, "key", time.Hour, number); got != 1 || err != nil {
		t.Errorf("outside a pass: %d, %v", got, err)
	}
}

func TestOwnerIsWokenAtTheFirstTimeThatHasNotPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newPlayedLoop(t), time.Now()
		for _, test := range []struct {
			passed int
			wakeUp time.Duration
		}{{1, time.Hour}, {2, 2 * time.Hour}, {3, -1}} {
			passed := 0
			l.pass(func(in *Inputs) {
				for _, later := range []time.Duration{3 * time.Hour, 0, time.Hour} {
					if in.Passed(began.Add(later)) {
						passed++
					}
				}
			})
			if wakeUp := l.nextWakeUp(); passed != test.passed || wakeUp != test.wakeUp {
				t.Errorf("%d times had passed, and the wake-up came after %s; want %v", passed, wakeUp, test)
			}
		}
	})
}
