package main

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A witness is the renderer, and notes what each pass has written.
type witness struct {
	controller.Renderer
	passes atomic.Int64

	mu     sync.Mutex
	writes []string
}

func (w *witness) ObserveWebsite(ctx context.Context, site *webv1.Website, result apply.Result) error {
	w.passes.Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, outcome := range result.Objects {
		if (apply.Plan{Objects: []apply.Outcome{outcome}}).Writes() {
			w.writes = append(w.writes, fmt.Sprintf("%s %s", outcome.Action, outcome.ID.Kind))
		}
	}
	return w.Renderer.ObserveWebsite(ctx, site, result)
}

// wrote asserts which objects were written since the last call, in any order.
func (w *witness) wrote(t *testing.T, want ...string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if diff := cmp.Diff(want, w.writes, cmpopts.SortSlices(func(a, b string) bool { return a < b })); diff != "" {
		t.Fatalf("writes differ (-want +got):\n%s", diff)
	}
	w.writes = nil
}

// neverForbidden fails the test for a missing right, even one that the operator gets by without.
func neverForbidden(t *testing.T) reconciletest.Option {
	return reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		response, err := send()
		if err == nil && response.StatusCode == http.StatusForbidden {
			t.Errorf("the shipped roles do not allow %s", r)
		}
		return response, err
	})
}
