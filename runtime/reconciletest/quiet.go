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
	// lull is over a second because timestamps count whole seconds, which hides a handler that stores the time.
	lull = 1100 * time.Millisecond
	// settleRounds is how many lulls a manager may take to finish what it was doing.
	settleRounds = 6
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
	var noise *noise
	for range settleRounds {
		noise = newNoise(t.Context(), server.RESTClient())
		m.recorder.inspect(noise.hear)
		time.Sleep(lull)
		m.Resync(t)
		if noise.String() == "" {
			return
		}
	}
	t.Fatalf("the manager does not go quiet; it keeps sending:\n%s", noise)
}

// noise is what a manager sends when it should be at rest.
type noise struct {
	// fetch returns the JSON at a path.
	fetch func(path string) []byte

	mu sync.Mutex
	// fields holds the JSON pointers that each request changed. It holds no values, which may be secret.
	fields map[string]sets.Set[string]
}

func newNoise(ctx context.Context, admin rest.Interface) *noise {
	return &noise{fields: map[string]sets.Set[string]{}, fetch: func(path string) []byte {
		data, err := admin.Get().AbsPath(path).DoRaw(ctx)
		if err != nil {
			return []byte("{}")
		}
		return data
	}}
}

func (n *noise) hear(r Request, send func() (*http.Response, error)) (*http.Response, error) {
	if r.Class == Watch || r.Class == Election {
		return send()
	}
	n.note(r)
	if r.Class != Write || r.Method == http.MethodPost || r.Method == http.MethodDelete {
		return send()
	}
	before := n.fetch(r.Path)
	response, err := send()
	changes, _ := jsondiff.CompareJSON(before, n.fetch(r.Path), jsondiff.Ignores("/metadata/resourceVersion", "/metadata/generation", "/metadata/managedFields"))
	for _, change := range changes {
		n.note(r, change.Path)
	}
	return response, err
}

func (n *noise) note(r Request, fields ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.fields[r.String()] = n.fields[r.String()].Union(sets.New(fields...))
}

func (n *noise) String() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var text strings.Builder
	for _, request := range slices.Sorted(maps.Keys(n.fields)) {
		fmt.Fprintf(&text, "\t%s", request)
		if fields := n.fields[request]; fields.Len() > 0 {
			fmt.Fprintf(&text, ", which changes %s", strings.Join(sets.List(fields), ", "))
		}
		text.WriteByte('\n')
	}
	return text.String()
}
