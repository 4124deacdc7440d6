package discovery_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

var gadget = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Gadget"}

// An aggregator answers in memory, so that a test can run on a fake clock. It has no
// CustomResourceDefinitions, and answers for Gadgets' group with the given status.
type aggregator struct {
	status, questions atomic.Int64
}

func (a *aggregator) RoundTrip(r *http.Request) (*http.Response, error) {
	status, text := http.StatusOK, `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList","metadata":{"resourceVersion":"1"}}`
	if r.URL.Path == "/apis/example.com/v1" {
		a.questions.Add(1)
		status, text = int(a.status.Load()), `{"resources":[{"name":"gadgets","kind":"Gadget","verbs":["get"]}]}`
	}
	body := io.NopCloser(strings.NewReader(text))
	if r.URL.Query().Has("watch") {
		silent, end := io.Pipe()
		context.AfterFunc(r.Context(), func() { end.CloseWithError(io.EOF) })
		body = silent
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, nil
}

func newAggregator(t *testing.T) (*aggregator, *discovery.Kinds) {
	t.Helper()
	a := &aggregator{}
	a.status.Store(http.StatusNotFound)
	c, err := cluster.New(&rest.Config{Host: "http://127.0.0.1:0", Transport: a})
	if err != nil {
		t.Fatal(err)
	}
	kinds, err := discovery.New(c)
	if err != nil {
		t.Fatal(err)
	}
	return a, kinds
}

func TestKindThatComesWithNoDefinitionIsFoundWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, kinds := newAggregator(t)
		var found atomic.Bool
		if err := kinds.Await(t.Context(), gadget, func() { found.Store(true) }); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Minute)
		if n := a.questions.Load(); found.Load() || n > 20 {
			t.Fatalf("in 10 minutes without the kind: found is %t, after %d questions", found.Load(), n)
		}
		a.status.Store(http.StatusOK)
		if time.Sleep(time.Minute); !found.Load() {
			t.Fatal("the kind was not found")
		}
		a.questions.Store(0)
		if time.Sleep(10 * time.Minute); a.questions.Load() > 0 {
			t.Error("it goes on asking")
		}
	})
}

func TestServerThatDoesNotAnswerIsNotTakenForAMissingKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, kinds := newAggregator(t)
		a.status.Store(http.StatusServiceUnavailable)
		if resource, err := kinds.Resource(t.Context(), gadget); err == nil {
			t.Errorf("got %v and no error", resource)
		}
		answers := make(chan bool, 100)
		go kinds.Follow(t.Context(), gadget, func(served bool) error { answers <- served; return nil })
		time.Sleep(time.Minute)
		a.status.Store(http.StatusOK)
		if time.Sleep(10 * time.Minute); len(answers) != 1 || !<-answers {
			t.Error("want one answer, that the kind is served")
		}
	})
}
