package reconcile_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestLoopFollowsARestoreOfEtcd(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, reconciletest.Start(t, controlPlane))
	f.predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
	f.onReconcile = noteSecret
	f.setPassword("s", "0")
	f.createReader("reader", "s")
	f.create("plain")
	restore := f.BackUpEtcd(t)

	// The manager's cache lists again only if its watch has expired, as it has after
	// etcdutl's --mark-compacted. The watch of the Secrets gets no such help.
	var expired atomic.Bool
	f.run(reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Class == reconciletest.Watch && strings.HasSuffix(r.Path, "/widgets") && expired.Swap(false) {
			return &http.Response{StatusCode: http.StatusGone, Body: http.NoBody}, nil
		}
		return send()
	}))
	for i := range 200 { // Enough that the restored server does not catch up by its own writes.
		f.setPassword("s", fmt.Sprint(i+1))
	}
	f.awaitNote("reader", "200")
	f.awaitNote("plain", "none")
	f.create("lost")
	f.awaitNote("lost", "none")

	expired.Store(true)
	restore()
	f.awaitNote("reader", "0")
	f.awaitNote("plain", "none")
	f.awaitCall("deletion lost")
	f.setPassword("s", "new")
	f.awaitNote("reader", "new")
}
