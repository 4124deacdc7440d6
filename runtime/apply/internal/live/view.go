// Package live is the applier's view of the cluster: what is there, what the
// server last said about it, and which changes must wake an owner.
package live

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/health"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/server"
)

// Options configures a View.
type Options struct {
	Manager     member.Manager
	Namespaces  []string // empty means all
	WatchStatus []schema.GroupKind
	Checker     drift.Checker
	Health      health.Rules
	// Explain is told of each wake-up, with the logger of the loop that is woken.
	Explain func(logr.Logger, Wake)
}

// A View reads a manager's objects: from watches while a Source runs, and
// otherwise from the server.
type View struct {
	Options
	cluster cluster.Cluster
	server  server.Clients
	kinds   kinds

	mu        sync.Mutex
	session   *session                // nil while no Source runs
	memories  map[string]*Memory      // by the hash of their set
	namedSets map[object.ID][]*Memory // by their owner
	packers   map[shape]*pack.Packer
}

// New returns a View of c that sends its requests through clients. It starts nothing.
func New(c cluster.Cluster, clients server.Clients, options Options) *View {
	return &View{
		Options: options, cluster: c, server: clients, kinds: kinds{server: clients.REST},
		memories: map[string]*Memory{}, namedSets: map[object.ID][]*Memory{}, packers: map[shape]*pack.Packer{},
	}
}

// Covers reports whether namespace, which is empty for a cluster-scoped object, is in view.
func (v *View) Covers(namespace string) bool {
	return namespace == "" || len(v.Namespaces) == 0 || slices.Contains(v.Namespaces, namespace)
}

// A scope is what one watch covers.
type scope struct {
	resource  *object.Resource
	namespace string
}

func (v *View) scopeOf(resource *object.Resource, namespace string) scope {
	if len(v.Namespaces) == 0 {
		namespace = metav1.NamespaceAll
	}
	return scope{resource, namespace}
}

// Labelled returns the objects of resource that carry the set's label: its
// members, and perhaps copies of them. With fresh set, it asks the server.
func (v *View) Labelled(ctx context.Context, resource *object.Resource, set member.Set, fresh bool) ([]*Snapshot, error) {
	if !resource.Namespaced || len(v.Namespaces) == 0 {
		return v.labelled(ctx, scope{resource, metav1.NamespaceAll}, set, fresh)
	}
	var all []*Snapshot
	for _, namespace := range v.Namespaces {
		objects, err := v.labelled(ctx, scope{resource, namespace}, set, fresh)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (v *View) labelled(ctx context.Context, in scope, set member.Set, fresh bool) ([]*Snapshot, error) {
	if feed := v.feed(in); feed != nil && !fresh {
		<-feed.warm
		if objects, synced, err := feed.labelled(set.Hash); synced || err != nil {
			return objects, err
		}
	}
	var objects []*Snapshot
	pages := pager.New(v.wire(in, selectorOf(set.Manager)+","+object.SetLabel+"="+set.Hash).list)
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		objects = append(objects, snapshotOf(item))
		return nil
	})
	if err != nil {
		if apierrors.IsNotFound(err) {
			v.kinds.forget(in.resource)
		}
		return nil, fmt.Errorf("list %s: %w", in.resource.GroupResource(), err)
	}
	if feed := v.watch(in); feed != nil && set.Manager == v.Manager {
		for _, obj := range objects {
			feed.put(obj)
		}
	}
	return objects, nil
}

func selectorOf(manager member.Manager) string { return object.ManagerLabel + "=" + manager.Slug }

// Cached returns the object if a watch holds it, and otherwise nil.
func (v *View) Cached(resource *object.Resource, id object.ID) *Snapshot {
	if feed := v.feed(v.scopeOf(resource, id.Namespace)); feed != nil {
		return feed.get(keyOf(id))
	}
	return nil
}

// Fetch reads an object from the server. It returns nil if there is none.
func (v *View) Fetch(ctx context.Context, resource *object.Resource, id object.ID) (*unstructured.Unstructured, error) {
	cached := v.Cached(resource, id)
	obj, err := v.server.Dynamic.Resource(resource.GroupVersionResource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	switch {
	case err == nil:
		v.Saw(resource, obj)
	case !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("get %s: %w", resource.GroupResource(), err)
	case cached != nil:
		v.bury(resource, cached.NamespacedName, cached.Version)
	}
	return obj, nil
}

// FetchMetadata reads the metadata of an object of any kind from the server. It
// returns nil if there is none, or its kind is not served.
func (v *View) FetchMetadata(ctx context.Context, id object.ID) (*metav1.PartialObjectMetadata, error) {
	resource, err := v.Resource(ctx, id.GroupKind().WithVersion(""))
	if resource == nil {
		return nil, err
	}
	if !resource.Namespaced {
		id.Namespace = ""
	}
	obj, err := v.server.Metadata.Resource(resource.GroupVersionResource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if !apierrors.IsUnexpectedServerError(err) {
			return nil, nil
		}
		v.kinds.forget(resource) // It is the version that is gone, which says nothing of the object.
	}
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", id, err)
	}
	return obj, nil
}

// Saw tells the view what the server has just answered, so that a watch which lags
// is never believed over it.
func (v *View) Saw(resource *object.Resource, obj *unstructured.Unstructured) {
	if object.Label(obj, object.ManagerLabel) != v.Manager.Slug {
		v.Lost(resource, obj)
	} else if feed := v.feed(v.scopeOf(resource, obj.GetNamespace())); feed != nil {
		feed.put(v.snapshot(resource, obj))
	}
}

// Lost tells the view that an object, last seen as was, is gone.
func (v *View) Lost(resource *object.Resource, was *unstructured.Unstructured) {
	v.bury(resource, keyOf(object.IDOf(was)), was.GetResourceVersion())
}

func (v *View) bury(resource *object.Resource, key types.NamespacedName, version string) {
	if feed := v.feed(v.scopeOf(resource, key.Namespace)); feed != nil {
		feed.bury(key, version)
	}
}

func keyOf(id object.ID) types.NamespacedName {
	return types.NamespacedName{Namespace: id.Namespace, Name: id.Name}
}
