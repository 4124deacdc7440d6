// Package discovery says which kinds a cluster serves, and waits for those that it does not.
//
// A manager's RESTMapper will not do: it never forgets a kind that was removed,
// and pruning must tell a kind that is not served from a server that did not answer.
package discovery

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// requestTimeout is the same as in client-go's discovery.
const requestTimeout = 32 * time.Second

// Kinds maps the kinds of one cluster to resources. It is safe for concurrent use.
type Kinds struct {
	server   rest.Interface
	watches  *metawatch.Client
	requests singleflight.Group

	mu    sync.RWMutex
	known map[schema.GroupVersionKind]*Resource // each kind is also kept under the empty version
}

// New returns the Kinds of c. It sends no request.
func New(c cluster.Cluster) (*Kinds, error) {
	config := metawatch.Unthrottled(c.GetConfig())
	server, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), c.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	watches, err := metawatch.NewClient(c)
	if err != nil {
		return nil, err
	}
	return &Kinds{server: server, watches: watches, known: map[schema.GroupVersionKind]*Resource{}}, nil
}

// Resource returns where kind is served, or nil if it is not. An empty version
// stands for any: one that is cached, or else the first in the server's order of preference.
//
// A kind that is served is cached until [Kinds.Forget]. One that is not is asked for each time.
func (k *Kinds) Resource(ctx context.Context, kind schema.GroupVersionKind) (*Resource, error) {
	if resource := k.cached(kind); resource != nil {
		return resource, nil
	}
	// Passes that start together share one request, which must not end with the first of them.
	answer := k.requests.DoChan(kind.String(), func() (any, error) {
		if resource := k.cached(kind); resource != nil {
			return resource, nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		return k.discover(ctx, kind)
	})
	select {
	case result := <-answer:
		return result.Val.(*Resource), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Preload asks for all the versions of groups that kinds are in at once, so that [Kinds.Resource] finds the kinds
// cached. It leaves a failure to that call.
func (k *Kinds) Preload(ctx context.Context, kinds []schema.GroupVersionKind) {
	var requests sync.WaitGroup
	asked := sets.New[schema.GroupVersion]()
	for _, kind := range kinds {
		if !asked.Has(kind.GroupVersion()) {
			asked.Insert(kind.GroupVersion())
			requests.Go(func() { _, _ = k.Resource(ctx, kind) })
		}
	}
	requests.Wait()
}

// Served is [Kinds.Resource] for a kind that must be served. Otherwise the error comes from [NotServed].
func (k *Kinds) Served(ctx context.Context, kind schema.GroupVersionKind) (*Resource, error) {
	resource, err := k.Resource(ctx, kind)
	if resource == nil && err == nil {
		return nil, NotServed(kind)
	}
	return resource, err
}

// REST returns a client of the cluster that speaks JSON, and has no path of its own.
func (k *Kinds) REST() rest.Interface { return k.server }

// Forget drops from the cache a resource that may no longer be served.
func (k *Kinds) Forget(gone *Resource) {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.known, func(_ schema.GroupVersionKind, resource *Resource) bool { return resource.Equal(gone) })
}

func (k *Kinds) cached(kind schema.GroupVersionKind) *Resource {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.known[kind]
}

func (k *Kinds) discover(ctx context.Context, kind schema.GroupVersionKind) (*Resource, error) {
	versions, err := k.versions(ctx, kind)
	if err != nil {
		return nil, fmt.Errorf("discover %s: %w", kind.GroupKind(), err)
	}
	for _, version := range versions {
		groupVersion := schema.GroupVersion{Group: kind.Group, Version: version}
		list, err := document[metav1.APIResourceList](ctx, k.server, APIPath(groupVersion))
		if err != nil {
			return nil, fmt.Errorf("discover %s: %w", kind.GroupKind(), err)
		}
		if resource := k.store(groupVersion, list.APIResources, kind.Kind); resource != nil {
			return resource, nil
		}
	}
	return nil, nil
}

// versions returns those in which to look for kind. The server lists the preferred one first.
func (k *Kinds) versions(ctx context.Context, kind schema.GroupVersionKind) ([]string, error) {
	switch {
	case kind.Version != "":
		return []string{kind.Version}, nil
	case kind.Group == "":
		return []string{"v1"}, nil
	}
	group, err := document[metav1.APIGroup](ctx, k.server, "/apis", kind.Group)
	var versions []string
	for _, version := range group.Versions {
		versions = append(versions, version.Version)
	}
	return versions, err
}

// store caches all that a version serves, and returns the resource of the wanted kind if it is among them.
func (k *Kinds) store(version schema.GroupVersion, served []metav1.APIResource, wanted string) (found *Resource) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, api := range served {
		if strings.Contains(api.Name, "/") || !slices.Contains(api.Verbs, "get") {
			continue
		}
		kind := version.WithKind(api.Kind)
		resource := &Resource{version.WithResource(api.Name), api.Kind, api.Namespaced}
		if known := k.known[kind]; known.Equal(resource) {
			resource = known
		}
		k.known[kind] = resource
		anyVersion := kind.GroupKind().WithVersion("")
		if known := k.known[anyVersion]; known == nil || known.Version == version.Version {
			k.known[anyVersion] = resource
		}
		if api.Kind == wanted {
			found = resource
		}
	}
	return found
}

// document reads a discovery document, which is empty if the server has none there.
func document[T any](ctx context.Context, server rest.Interface, path ...string) (T, error) {
	var doc T
	data, err := server.Get().AbsPath(path...).SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return doc, nil
	}
	if err != nil {
		return doc, err
	}
	err = json.Unmarshal(data, &doc)
	return doc, err
}
