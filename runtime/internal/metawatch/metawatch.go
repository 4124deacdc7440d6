// Package metawatch follows which objects of a resource exist, with their resourceVersions
// and labels. It keeps nothing else of their metadata, because kubectl stores a whole object,
// a Secret's data included, in an annotation.
//
// All who follow the same resource over the same connection share one watch.
package metawatch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// A Client opens watches on one cluster.
type Client struct {
	metadata   metadata.Interface
	host       string
	connection *http.Client
}

// Unthrottled returns a copy of config that, unless it sets a rate, leaves the pace to the
// server's own fairness as controller-runtime does. client-go would send 5 requests a second.
func Unthrottled(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS = cmp.Or(config.QPS, -1)
	return config
}

// NewClient returns a client for c. It sends no request.
func NewClient(c cluster.Cluster) (*Client, error) {
	config := Unthrottled(c.GetConfig())
	client, err := metadata.NewForConfigAndClient(config, c.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return &Client{metadata: client, host: config.Host, connection: c.GetHTTPClient()}, nil
}

// A scope is what one watch covers. The HTTP client stands for the credentials.
type scope struct {
	host       string
	connection *http.Client
	resource   schema.GroupVersionResource
	namespace  string
}

// shared holds each watch for as long as it has listeners. Its lock is taken before a Watch's.
var shared = struct {
	sync.Mutex
	watches map[scope]*Watch
}{watches: map[scope]*Watch{}}

// Watch follows a resource in one namespace or, if that is empty, in all, until ctx
// ends. It returns once the objects are listed and the watch is open, or with the
// reason why they cannot be.
func (c *Client) Watch(
	ctx context.Context, resource schema.GroupVersionResource, namespace string, listener Listener,
) (*Watch, error) {
	watch, leave := c.join(scope{c.host, c.connection, resource, namespace}, &listener)
	if err := watch.awaitOpen(ctx); err != nil {
		leave()
		return nil, fmt.Errorf("listing and watching %s: %w", resource.GroupResource(), err)
	}
	context.AfterFunc(ctx, leave)
	return watch, nil
}

func (c *Client) join(s scope, listener *Listener) (watch *Watch, leave func()) {
	shared.Lock()
	defer shared.Unlock()
	watch = shared.watches[s]
	if watch == nil || watch.lost() {
		watch = start(c.metadata.Resource(s.resource).Namespace(s.namespace), s.resource.GroupResource().String())
		shared.watches[s] = watch
	}
	watch.add(listener)
	return watch, func() {
		shared.Lock()
		defer shared.Unlock()
		if watch.remove(listener) > 0 {
			return
		}
		watch.stop()
		if shared.watches[s] == watch {
			delete(shared.watches, s)
		}
	}
}
