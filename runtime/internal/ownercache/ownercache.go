// Package ownercache gives a manager a second cache, in which loops watch their custom kinds.
//
// A loop watches a custom kind as unstructured objects, so that one which does not fit the Go type
// cannot stop the informer. The manager's own cache must keep those as they are, since others may read
// it, and that takes four times the memory of the typed objects. This cache keeps the typed objects instead.
package ownercache

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// Of returns the cache in which to watch the custom kinds of c. Its unstructured informers may hold typed objects.
func Of(c cluster.Cluster) cache.Cache {
	if m, hasOwnCache := c.(managerWithOwners); hasOwnCache {
		return m.owners
	}
	return c.GetCache()
}

type managerWithOwners struct {
	manager.Manager
	owners cache.Cache
}

// NewManager calls newManager, and adds a cache that has the options of the manager's own.
// A manager that makes its cache in a way of its own gets no second one.
func NewManager(
	options manager.Options, newManager func(manager.Options) (manager.Manager, error),
) (manager.Manager, error) {
	if options.NewCache != nil {
		return newManager(options)
	}
	var owners cache.Cache
	options.NewCache = func(config *rest.Config, own cache.Options) (_ cache.Cache, err error) {
		decoding := own
		decoding.DefaultTransform = decodeAfter(own.DefaultTransform, own.Scheme)
		owners, err = cache.New(config, decoding)
		if err != nil {
			return nil, err
		}
		return cache.New(config, own)
	}
	mgr, err := newManager(options)
	if err != nil {
		return nil, err
	}
	return managerWithOwners{Manager: mgr, owners: owners}, mgr.Add(runnableCache{owners})
}

// A runnableCache is started with the manager's own cache, since it has GetCache.
type runnableCache struct{ cache.Cache }

func (r runnableCache) GetCache() cache.Cache { return r.Cache }

// decodeAfter returns a transform that calls first, which may be nil, and then decodes the object.
func decodeAfter(first toolscache.TransformFunc, scheme *runtime.Scheme) toolscache.TransformFunc {
	return func(obj any) (_ any, err error) {
		if first != nil {
			obj, err = first(obj)
		}
		if untyped, isUntyped := obj.(*unstructured.Unstructured); isUntyped && err == nil {
			return typedIfFitting(untyped, scheme), nil
		}
		return obj, err
	}
}

// typedIfFitting returns obj as it is if it does not fit its Go type. The loop then says why.
func typedIfFitting(obj *unstructured.Unstructured, scheme *runtime.Scheme) runtime.Object {
	typed, err := scheme.New(obj.GroupVersionKind())
	if err != nil || convert.Into(obj, typed) != nil {
		return obj
	}
	return typed
}
