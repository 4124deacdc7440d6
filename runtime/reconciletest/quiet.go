package reconciletest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wI2L/jsondiff"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const (
	// quietPeriod is over a second because timestamps count whole seconds, which hides a handler that stores the time.
	quietPeriod = 1100 * time.Millisecond
	// settleRounds is how many quiet periods a manager may take to finish what it was doing. They
	// outlast the 10 seconds for which a broken watch may pause, while each pass lists its kind.
	settleRounds = 12
)

// Converges waits until check returns nil, asserts that the manager is then Quiet, and that check still holds.
func (m *Manager) Converges(t testing.TB, check func() error) {
	t.Helper()
	Eventually(t, check)
	m.Quiet(t)
	if err := check(); err != nil {
		t.Fatalf("the state was reached and left again: %v", err)
	}
}

// Quiet asserts that the manager comes to rest: for over a second, and through a
// Resync after that, it sends nothing but watches and leader election. Otherwise
// it ends the test, naming each request that keeps coming and the fields that it changes.
func (m *Manager) Quiet(t testing.TB) {
	t.Helper()
	server, err := discovery.NewDiscoveryClientForConfig(m.user.cluster.Config)
	require(t, err)
	defer m.recorder.inspect(nil)
	var sent *traffic
	for range settleRounds {
		sent = newTraffic(t.Context(), server.RESTClient())
		m.recorder.inspect(sent.intercept)
		time.Sleep(quietPeriod)
		m.Resync(t)
		if sent.String() == "" {
			return
		}
	}
	t.Fatalf("the manager does not go quiet; it keeps sending:\n%s", sent)
}

// traffic is what a manager sends when it should be at rest.
type traffic struct {
	// fetch returns the JSON at a path.
	fetch func(path string) []byte

	mu sync.Mutex
	// fields holds the JSON pointers that each request changed. It holds no values, which may be secret.
	fields map[string]sets.Set[string]
}

func newTraffic(ctx context.Context, admin rest.Interface) *traffic {
	return &traffic{fields: map[string]sets.Set[string]{}, fetch: func(path string) []byte {
		data, err := admin.Get().AbsPath(path).DoRaw(ctx)
		if err != nil {
			return []byte("{}")
		}
		return data
	}}
}

func (tr *traffic) intercept(r Request, send func() (*http.Response, error)) (*http.Response, error) {
	if r.Class == Watch || r.Class == Election {
		return send()
	}
	tr.note(r)
	if r.Class != Write || r.Method == http.MethodPost || r.Method == http.MethodDelete {
		return send()
	}
	before := tr.fetch(r.Path)
	response, err := send()
	bookkeeping := jsondiff.Ignores("/metadata/resourceVersion", "/metadata/generation", "/metadata/managedFields")
	changes, _ := jsondiff.CompareJSON(before, tr.fetch(r.Path), bookkeeping)
	for _, change := range changes {
		tr.note(r, change.Path)
	}
	return response, err
}

func (tr *traffic) note(r Request, fields ...string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.fields[r.String()] = tr.fields[r.String()].Union(sets.New(fields...))
}

func (tr *traffic) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	var text strings.Builder
	for _, request := range slices.Sorted(maps.Keys(tr.fields)) {
		fmt.Fprintf(&text, "\t%s", request)
		if fields := tr.fields[request]; fields.Len() > 0 {
			fmt.Fprintf(&text, ", which changes %s", strings.Join(sets.List(fields), ", "))
		}
		text.WriteByte('\n')
	}
	return text.String()
}
