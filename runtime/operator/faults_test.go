package operator_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// sequentialSpace is newSpace for a test that must not call t.Parallel.
func sequentialSpace(t *testing.T) space {
	return space{sharedCluster(t), t, sharedCluster(t).Namespace(t)}
}

// A death cuts a manager off from the API server, as if its process had died, when some writes have been stored.
type death struct {
	mu         sync.Mutex
	writesLeft int
	dead       atomic.Bool
}

var errDead = errors.New("the process has died")

func (d *death) intercept(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
	if r.Class != reconciletest.Write {
		if d.dead.Load() {
			return nil, errDead
		}
		return send()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.dead.Load() {
		return nil, errDead
	}
	response, err := send()
	d.writesLeft--
	if d.writesLeft > 0 || err != nil {
		return response, err
	}
	d.dead.Store(true)
	return nil, errors.Join(errDead, response.Body.Close())
}

// dieAfterEachWrite runs scenario once for each write that it makes. The scenario calls run, which
// starts a manager that dies after that write, and then a second manager that it returns.
func dieAfterEachWrite(
	t *testing.T, scenario func(s space, run func(setup reconciletest.Setup, done func() error) *reconciletest.Manager),
) {
	for writes, died := 1, true; died && !t.Failed(); writes++ {
		d := &death{writesLeft: writes}
		t.Run(fmt.Sprint("after write ", writes), func(t *testing.T) {
			s := sequentialSpace(t)
			scenario(s, func(setup reconciletest.Setup, done func() error) *reconciletest.Manager {
				first := s.Run(t, setup, reconciletest.InNamespaces(s.namespace), reconciletest.Intercept(d.intercept))
				reconciletest.Eventually(t, func() error {
					if d.dead.Load() {
						return nil
					}
					return done()
				})
				first.Stop()
				return s.Run(t, setup, reconciletest.InNamespaces(s.namespace))
			})
		})
		died = d.dead.Load()
		if !died && writes == 1 {
			t.Error("the scenario made no write")
		}
	}
}

// An outage breaks the watch through which a controller learns of changes to its inputs of one resource.
type outage struct {
	resource string

	mu      sync.Mutex
	down    bool
	streams []io.Closer
}

func (o *outage) intercept(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
	// Only the applier's watch, and the request that fills a list, select by label.
	if r.Method != http.MethodGet || !strings.HasSuffix(r.Path, "/"+o.resource) || r.Query.Has("labelSelector") {
		return send()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.down {
		return reconciletest.ServerError(), nil
	}
	response, err := send()
	if err == nil && r.Class == reconciletest.Watch {
		o.streams = append(o.streams, response.Body)
	}
	return response, err
}

// begin breaks the watch until end is called.
func (o *outage) begin() (end func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.down = true
	for _, stream := range o.streams {
		_ = stream.Close()
	}
	o.streams = nil
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.down = false
	}
}
