package reconciletest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// A Class says what a request is for.
type Class string

// Every request is in exactly one class.
const (
	Read      Class = "read"      // a get or a list
	Write     Class = "write"     // a create, update, patch or delete that is in no class below
	DryRun    Class = "dry run"   // a write that stores nothing
	Watch     Class = "watch"     // the opening of a watch
	Discovery Class = "discovery" // a question about the API itself
	Event     Class = "event"     // the write of a Kubernetes Event
	Election  Class = "election"  // part of the manager's leader election
)

// A Request is one that a manager sent.
type Request struct {
	Class  Class
	Method string
	Path   string
	Query  url.Values
}

// String returns the method and the path.
func (r Request) String() string { return r.Method + " " + r.Path }

// Requests returns the requests of the given classes, or all, that the manager has
// sent since it started or since ClearRequests. The oldest comes first.
func (m *Manager) Requests(classes ...Class) []Request {
	m.recorder.mu.Lock()
	defer m.recorder.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.recorder.requests), func(r Request) bool {
		return len(classes) > 0 && !slices.Contains(classes, r.Class)
	})
}

// ClearRequests forgets the requests so far.
func (m *Manager) ClearRequests() {
	m.recorder.mu.Lock()
	defer m.recorder.mu.Unlock()
	m.recorder.requests = nil
}

// An Interceptor stands between a manager and the API server. It calls send to let
// the request through, and may delay it, act before or after it, or answer in its place.
// It is called from many goroutines.
type Interceptor func(r Request, send func() (*http.Response, error)) (*http.Response, error)

// Intercept passes all of a manager's requests through f. They are recorded whatever it does.
func Intercept(f Interceptor) Option {
	return func(config *rest.Config, _ *manager.Options) { config.Wrap(f.wrap) }
}

func (f Interceptor) wrap(next http.RoundTripper) http.RoundTripper {
	return interception{f, next}
}

type interception struct {
	intercept Interceptor
	next      http.RoundTripper
}

func (i interception) RoundTrip(req *http.Request) (*http.Response, error) {
	described := Request{Class: classify(req), Method: req.Method, Path: req.URL.Path, Query: req.URL.Query()}
	return i.intercept(described, func() (*http.Response, error) { return i.next.RoundTrip(req) })
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (i interception) WrappedRoundTripper() http.RoundTripper { return i.next }

type recorder struct {
	mu       sync.Mutex
	requests []Request
	// inspector, if set, also sees each request.
	inspector Interceptor
}

func (r *recorder) record(req Request, send func() (*http.Response, error)) (*http.Response, error) {
	r.mu.Lock()
	r.requests = append(r.requests, req)
	inspector := r.inspector
	r.mu.Unlock()
	if inspector != nil {
		return inspector(req, send)
	}
	return send()
}

func (r *recorder) inspect(inspector Interceptor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inspector = inspector
}

func classify(req *http.Request) Class {
	query, resource := req.URL.Query(), resourceOf(req.URL.Path)
	switch {
	case strings.HasSuffix(req.UserAgent(), "/leader-election"):
		return Election
	case resource == "":
		return Discovery
	case query.Get("watch") == "true":
		return Watch
	case req.Method == http.MethodGet:
		return Read
	case query.Has("dryRun") || isDryDelete(req):
		return DryRun
	case resource == "events":
		return Event
	default:
		return Write
	}
}

// isDryDelete looks in the body, where a delete has its options.
func isDryDelete(req *http.Request) bool {
	if req.Method != http.MethodDelete || req.GetBody == nil {
		return false
	}
	body, err := req.GetBody()
	if err != nil {
		return false
	}
	defer body.Close()
	data, _ := io.ReadAll(body)
	var options metav1.DeleteOptions
	if json.Unmarshal(data, &options) != nil {
		// The body is protobuf, or has no options.
		_ = runtime.DecodeInto(clientgoscheme.Codecs.UniversalDeserializer(), data, &options)
	}
	return len(options.DryRun) > 0
}

// resourceOf returns the plural name in an API path, or "" for any other path.
func resourceOf(path string) string {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		parts = parts[3:]
	default:
		return ""
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		return parts[2]
	}
	return parts[0]
}
