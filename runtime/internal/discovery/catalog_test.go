package discovery_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

func TestACallerWithARecentAnswerDoesNotWaitForAnothersRequest(t *testing.T) {
	t.Parallel()
	var hold atomic.Bool
	held, release := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if hold.CompareAndSwap(true, false) {
			close(held)
			<-release
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"gitVersion": "v1.34.0"}`)
	}))
	defer server.Close()
	c, err := cluster.New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	catalog, err := discovery.NewCatalog(c)
	if err != nil {
		t.Fatal(err)
	}
	served := func(since time.Time) *discovery.Served {
		answer, err := catalog.Served(t.Context(), since)
		if err != nil {
			t.Error(err)
		}
		return answer
	}

	first, fresh := served(time.Time{}), make(chan *discovery.Served)
	hold.Store(true)
	go func() { fresh <- served(time.Now()) }()
	<-held
	if served(time.Time{}) != first {
		t.Error("the answer that is recent enough is not the first")
	}
	close(release)
	if <-fresh != first {
		t.Error("the server says the same, and the answer is another pointer")
	}
}
