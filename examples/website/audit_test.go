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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// An auditor is an applier that plans before every Apply, and fails the test if the two differ.
type auditor struct {
	*apply.Applier
	t      *testing.T
	passes atomic.Int64

	mu     sync.Mutex
	writes []string
}

// Health is left out because the cluster's own controllers may change it between the two calls.
var sameDeeds = cmp.Options{
	cmpopts.IgnoreFields(apply.Outcome{}, "Health", "Message"),
	cmp.Transformer("text", func(err error) string { return fmt.Sprint(err) }),
}

func (a *auditor) Apply(ctx context.Context, owner client.Object, desired ...client.Object) (apply.Result, error) {
	plan, _ := a.Plan(ctx, owner, desired...) // The plan holds its error.
	result, err := a.Applier.Apply(ctx, owner, desired...)
	if diff := cmp.Diff(apply.Result(plan), result, sameDeeds); diff != "" && ctx.Err() == nil {
		a.t.Errorf("Plan did not predict Apply (-plan +result):\n%s", diff)
	}
	a.passes.Add(1)

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, outcome := range result.Objects {
		if (apply.Plan{Objects: []apply.Outcome{outcome}}).Writes() {
			a.writes = append(a.writes, fmt.Sprintf("%s %s", outcome.Action, outcome.ID.Kind))
		}
	}
	return result, err
}

// wrote asserts which objects were written since the last call, in any order.
func (a *auditor) wrote(t *testing.T, want ...string) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if diff := cmp.Diff(want, a.writes, cmpopts.SortSlices(func(a, b string) bool { return a < b })); diff != "" {
		t.Fatalf("writes differ (-want +got):\n%s", diff)
	}
	a.writes = nil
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
