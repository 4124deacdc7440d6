package apply_test

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

type sender = func() (*http.Response, error)

// A mishap befalls one request.
type mishap func(send sender) (*http.Response, error)

var mishaps = map[string]mishap{
	"409":        answering(http.StatusConflict, metav1.StatusReasonConflict),
	"429":        answering(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests),
	"500":        answering(http.StatusInternalServerError, metav1.StatusReasonInternalError),
	"504":        answering(http.StatusGatewayTimeout, metav1.StatusReasonTimeout),
	"a time-out": func(sender) (*http.Response, error) { return nil, os.ErrDeadlineExceeded },
	"a lost answer": func(send sender) (*http.Response, error) {
		discard(send)
		return nil, syscall.ECONNRESET
	},
	"a 504 for a request that was carried out": func(send sender) (*http.Response, error) {
		discard(send)
		return answering(http.StatusGatewayTimeout, metav1.StatusReasonTimeout)(nil)
	},
	"a time-out of a request that lands later": func(send sender) (*http.Response, error) {
		time.AfterFunc(20*time.Millisecond, func() { discard(send) })
		return nil, os.ErrDeadlineExceeded
	},
}

func failure(code int, reason metav1.StatusReason) string {
	return fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":"injected failure"}`, code, reason)
}

func answering(code int, reason metav1.StatusReason) mishap {
	return func(sender) (*http.Response, error) {
		return &http.Response{
			StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}},
			Body: io.NopCloser(strings.NewReader(failure(code, reason))),
		}, nil
	}
}

// endingWatch lets some events through, and then ends the watch with last.
func endingWatch(events int, last string) mishap {
	return func(send sender) (*http.Response, error) {
		response, err := send()
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		body := response.Body
		reader, writer := io.Pipe()
		go func() {
			defer writer.Close()
			defer body.Close()
			lines := bufio.NewReader(body)
			for range events {
				line, err := lines.ReadBytes('\n')
				if _, closed := writer.Write(line); err != nil || closed != nil {
					return
				}
			}
			_, _ = io.WriteString(writer, last)
		}()
		response.Body = reader
		return response, nil
	}
}

var watchEndings = map[string]string{
	"a dropped watch":              "",
	"a watch dropped in mid-event": `{"type":"MODIFIED","object":{"kind":`,
	"an expired watch":             `{"type":"ERROR","object":` + failure(http.StatusGone, metav1.StatusReasonExpired) + "}\n",
}

// A storm brings mishaps on a fifth of all requests while it rages.
type storm struct {
	raging atomic.Bool

	mu      sync.Mutex
	random  *rand.Rand
	watches map[string]int
	struck  map[string]int
}

// mishapsPerWatch is low because the manager's informer doubles its pause after each, from a second up to a minute.
const mishapsPerWatch = 2

func (s *storm) intercept(r reconciletest.Request, send sender) (*http.Response, error) {
	if befall := s.pick(r); befall != nil {
		return befall(send)
	}
	return send()
}

func (s *storm) pick(r reconciletest.Request) mishap {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.raging.Load() || r.Class == reconciletest.Event:
		return nil
	case r.Class == reconciletest.Watch:
		if s.watches[r.Path]++; s.watches[r.Path] > mishapsPerWatch {
			return nil
		}
		if s.random.IntN(4) > 0 {
			return endingWatch(s.random.IntN(5), draw(s, watchEndings))
		}
	case s.random.IntN(5) > 0:
		return nil
	}
	return draw(s, mishaps)
}

func draw[T any](s *storm, choices map[string]T) T {
	name := slices.Sorted(maps.Keys(choices))[s.random.IntN(len(choices))]
	s.struck[name]++
	return choices[name]
}

func TestAnyStormIsOutlasted(t *testing.T) {
	t.Parallel()
	for seed := range uint64(sized(6, 100)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &storm{random: rand.New(rand.NewPCG(seed, 0)), watches: map[string]int{}, struck: map[string]int{}}
			l := newLife(t, controlPlane(t))
			l.boot(s.intercept)
			s.raging.Store(true)
			l.grow()
			l.heal()
			s.raging.Store(false)
			l.Quiet(t)
			s.raging.Store(true)
			l.end()
			s.raging.Store(false)
			l.Quiet(t)

			l.Stop()
			if t.Log(s.struck); len(s.struck) < 5 {
				t.Error("the storm was too mild to show anything")
			}
		})
	}
}

func TestAPIServerMayRestartAtAnyTime(t *testing.T) {
	t.Parallel()
	for seed := range uint64(sized(1, 12)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			// Not shared: with each restart, the garbage collector's watches pause for longer, up to a minute.
			cluster := reconciletest.Start(t, running("garbagecollector"))
			l, fatal := newLife(t, cluster), 1+rand.New(rand.NewPCG(seed, 0)).Int64N(30)
			var writes atomic.Int64
			due, killed := make(chan struct{}), make(chan struct{})
			l.disturb = func() {
				select {
				case <-due:
					t.Log("restarting at write", fatal)
					due = nil
					time.AfterFunc(100*time.Millisecond, func() { close(killed) })
					cluster.RestartAPIServer(t)
				default:
				}
			}
			signal := due
			l.boot(func(r reconciletest.Request, send sender) (*http.Response, error) {
				if r.Class == reconciletest.Write && writes.Add(1) == fatal {
					close(signal)
					<-killed // The pass goes on while the server is down.
				}
				return send()
			})
			l.grow()
			l.heal()
			l.Quiet(t)
			l.end()
			equal(t, "the server was restarted", due == nil, true)
		})
	}
}
