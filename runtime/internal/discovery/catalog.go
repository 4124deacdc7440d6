package discovery

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

const catalogTimeout = 30 * time.Second

// Served is all that a cluster served at one time. It never changes.
type Served struct {
	// Version is the version of Kubernetes, such as v1.34.0.
	Version string
	// Kinds holds each served kind. An empty Kind stands for the version of the group.
	Kinds      sets.Set[schema.GroupVersionKind]
	Namespaced map[schema.GroupKind]bool
}

// A Catalog remembers what one cluster serves. It is safe for concurrent use, and a caller
// for whom the last answer is recent enough never waits for another caller's request.
type Catalog struct {
	server   *discovery.DiscoveryClient
	requests singleflight.Group
	last     atomic.Pointer[answer]
}

type answer struct {
	served *Served
	asked  time.Time
}

// NewCatalog returns the Catalog of c. It sends no request.
func NewCatalog(c cluster.Cluster) (*Catalog, error) {
	config := metawatch.Unthrottled(c.GetConfig())
	server, err := discovery.NewDiscoveryClientForConfigAndClient(config, c.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return &Catalog{server: server}, nil
}

// Served returns what the server said when it was asked after since, and waits for that time if it
// is in the future. It returns the same pointer for as long as the server says the same.
func (c *Catalog) Served(ctx context.Context, since time.Time) (*Served, error) {
	for {
		if last := c.last.Load(); last != nil && !last.asked.Before(since) {
			return last.served, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(time.Until(since)):
		}
		// A request that is under way may have begun too early. The loop then sends another.
		done := c.requests.DoChan("", func() (any, error) { return nil, c.refresh(context.WithoutCancel(ctx)) })
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case result := <-done:
			if result.Err != nil {
				return nil, fmt.Errorf("asking what the cluster serves: %w", result.Err)
			}
		}
	}
}

func (c *Catalog) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	before := &Served{}
	if last := c.last.Load(); last != nil {
		before = last.served
	}
	asked := time.Now()
	served, err := c.ask(ctx, before)
	if err != nil {
		return err
	}
	if reflect.DeepEqual(served, before) {
		served = before
	}
	c.last.Store(&answer{served: served, asked: asked})
	return nil
}

func (c *Catalog) ask(ctx context.Context, before *Served) (*Served, error) {
	info, err := c.server.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	served := &Served{
		Version: info.GitVersion, Kinds: sets.New[schema.GroupVersionKind](), Namespaced: map[schema.GroupKind]bool{},
	}
	_, lists, err := c.server.ServerGroupsAndResourcesWithContext(ctx)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		served.keepUnavailable(sets.KeySet(partial.Groups), before)
	} else if err != nil {
		return nil, err
	}
	for _, list := range lists {
		served.Kinds.Insert(schema.FromAPIVersionAndKind(list.GroupVersion, ""))
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			served.Kinds.Insert(kind)
			if !strings.Contains(resource.Name, "/") {
				served.Namespaced[kind.GroupKind()] = resource.Namespaced
			}
		}
	}
	return served, nil
}

// keepUnavailable counts an aggregated API that is down as served, or its outage would prune objects.
func (s *Served) keepUnavailable(versions sets.Set[schema.GroupVersion], before *Served) {
	for version := range versions {
		s.Kinds.Insert(version.WithKind(""))
	}
	for kind := range before.Kinds {
		if !versions.Has(kind.GroupVersion()) {
			continue
		}
		s.Kinds.Insert(kind)
		if namespaced, ok := before.Namespaced[kind.GroupKind()]; ok {
			s.Namespaced[kind.GroupKind()] = namespaced
		}
	}
}
