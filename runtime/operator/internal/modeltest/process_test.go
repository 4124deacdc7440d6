package modeltest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// stranger begins the name of each object that the operator must never write.
const stranger = "stranger"

var errDead = errors.New("the process has died")

// A machine is what the operator's processes run on, one after the other. Its faults outlast a restart.
type machine struct {
	t       *testing.T
	watches watches
	// writesLeft counts down to the write after which the running process dies.
	writesLeft atomic.Int64
	// lastActive is when a request last began or ended, in Unix nanoseconds.
	lastActive atomic.Int64
	requests   atomic.Int64

	mu      sync.Mutex
	written sets.Set[key]
}

// writtenSoFar returns what has been written since forgetWrites, apart from the labels that hold a place.
func (m *machine) writtenSoFar() sets.Set[key] {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.written.Clone()
}

func (m *machine) forgetWrites() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written = nil
}

func (m *machine) noteWrite(written key) {
	if written.owner() == stranger {
		m.t.Errorf("the operator writes to %s", written)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written = m.written.Union(sets.New(written))
}

// isIdleFor reports whether no request, other than a watch, has been under way for d.
func (m *machine) isIdleFor(d time.Duration) bool {
	return m.requests.Load() == 0 && time.Since(time.Unix(0, m.lastActive.Load())) > d
}

// A process is one run of the operator, as the API server and the outside system see it.
type process struct {
	*machine
	dead atomic.Bool
	// writing is read-locked for each write, so that kill can wait for the writes that are under way.
	writing sync.RWMutex
	// rivals holds, for a key, a func that runs once, just before the next write to that object.
	rivals sync.Map
}

// kill returns once the process can have no more effect.
func (p *process) kill() {
	p.writing.Lock()
	defer p.writing.Unlock()
	p.dead.Store(true)
}

// write calls do unless the process is dead. do returns what it has written, or nil.
func (p *process) write(do func() (*key, error)) error {
	p.writing.RLock()
	defer p.writing.RUnlock()
	if p.dead.Load() {
		return errDead
	}
	written, err := do()
	if written != nil {
		p.noteWrite(*written)
	}
	if p.writesLeft.Add(-1) == 0 {
		p.dead.Store(true)
		return errDead
	}
	return err
}

func (p *process) wrap(next http.RoundTripper) http.RoundTripper { return transport{p, next} }

type transport struct {
	*process
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	target, query := keyOfPath(request.URL.Path), request.URL.Query()
	switch {
	case t.dead.Load():
		return nil, errDead
	case query.Get("watch") == "true":
		return t.watches.open(target.resource, request, t.next)
	case target.resource == "events": // No invariant reads them, and they would be a third of the server's work.
		return answer(http.StatusCreated, `{"apiVersion": "events.k8s.io/v1", "kind": "Event"}`), nil
	}
	t.requests.Add(1)
	defer func() {
		t.lastActive.Store(time.Now().UnixNano())
		t.requests.Add(-1)
	}()
	if request.Method == http.MethodGet || query.Has("dryRun") || isDryDelete(request) {
		return t.next.RoundTrip(request)
	}
	return t.sendWrite(target, request)
}

// sendWrite does not let a write be cancelled, so that it cannot reach the server after kill has returned.
func (t transport) sendWrite(target key, request *http.Request) (response *http.Response, _ error) {
	err := t.write(func() (_ *key, err error) {
		if rival, ok := t.rivals.LoadAndDelete(target); ok {
			rival.(func())()
		}
		uncancelled := request.WithContext(context.WithoutCancel(request.Context()))
		response, err = t.next.RoundTrip(uncancelled) //nolint:bodyclose // It is returned, or closed below.
		marksPlace := request.URL.Query().Get("fieldManager") == "model-rollout"
		if err != nil || response.StatusCode >= http.StatusBadRequest || marksPlace {
			return nil, err
		}
		return &target, nil
	})
	if err != nil && response != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return response, err
}

// isDryDelete looks in the body, where a delete has its options. JSON and protobuf both spell out the value.
func isDryDelete(request *http.Request) bool {
	if request.Method != http.MethodDelete || request.GetBody == nil {
		return false
	}
	body, err := request.GetBody()
	if err != nil {
		return false
	}
	options, _ := io.ReadAll(body)
	return strings.Contains(string(options), metav1.DryRunAll)
}

// keyOfPath returns the zero key for a path outside any namespace, and no name for a collection.
func keyOfPath(path string) key {
	_, rest, _ := strings.Cut(path, "/namespaces/")
	parts := append(strings.Split(rest, "/"), "", "")
	return key{parts[1], parts[2]}
}

func answer(status int, body string) *http.Response {
	return &http.Response{
		StatusCode: status,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(strings.NewReader(body)),
	}
}
