// Package inputs reads what an owner's dependents are made from.
//
// [Inputs] serves one pass. It settles default namespaces, missing objects and undeclared kinds,
// and gives the pass one view of each object. Below it are three sources: a [Watcher] for a
// running loop, a [Server] for plans and plain controllers, and [InMemory] for tests and rendering.
package inputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// A source finds objects for one pass. Its keys and queries have a namespace only if the kind has.
type source interface {
	// resource returns an error that satisfies meta.IsNoMatchError if the kind is not served.
	resource(ctx context.Context, kind schema.GroupVersionKind) (*discovery.Resource, error)
	// get returns nil if there is no such object. applied is the applier's copy of the object, or
	// nil, and the source returns it unless it knows better.
	get(ctx context.Context, of *discovery.Resource, key client.ObjectKey, applied *Object) (*Object, error)
	// list returns the objects in any order.
	list(ctx context.Context, of *discovery.Resource, q Query) ([]*Object, error)
	// lastChange implements [Inputs.LastChange].
	lastChange(ctx context.Context, of *discovery.Resource) (time.Time, error)
	// invalidate has the next read of an object come from the server.
	invalidate(kind schema.GroupKind, key client.ObjectKey)
	// anyReplaced reports whether one of the objects that the pass has read is known to have gone since.
	anyReplaced(ctx context.Context, read []*Object) (bool, error)
	// answers returns what the owner's polls have answered, or nil if nothing may be polled.
	answers() *answers
}

// Inputs reads for one pass over one owner. It is safe for concurrent use.
type Inputs struct {
	source source
	scheme *runtime.Scheme
	// namespace is the owner's.
	namespace string
	// dependents may be nil.
	dependents Dependents
	// number tells the passes of one loop apart, and yieldWorker is [Pass.YieldWorker]. Both are zero outside a loop.
	number      uint64
	yieldWorker func() (resume func())

	mu          sync.Mutex
	declaration *Declaration
	views       map[objectID]*view
	requests    []Request
	now         time.Time
	alarm       alarm
	// answers is nil until the first poll, and polled has the keys that the pass has used.
	answers  *answers
	polled   sets.Set[string]
	acting   *acting
	doubts   doubts
	outdated bool
	ended    bool
}

var errPassOver = errors.New("the pass is over")

// Watched reports whether a change to what is read wakes the owner.
func (in *Inputs) Watched() bool {
	_, watched := in.source.(*watchedSource)
	return watched
}

// Offline reports whether the inputs are in memory, with no cluster behind them.
func (in *Inputs) Offline() bool {
	_, offline := in.source.(memorySource)
	return offline
}

// Get implements reconcile.Read.
func (in *Inputs) Get(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	kind, err := in.kindOf(obj)
	if err != nil {
		return fmt.Errorf("read %s: %w", nameOf(key), err)
	}
	id, found, err := in.find(ctx, kind, key)
	if err != nil {
		return readError(id, err)
	}
	if found == nil {
		return in.missing(kind, id)
	}
	if err := found.Into(obj); err != nil {
		return fmt.Errorf("reading %s into a %T: %w", id, obj, err)
	}
	return nil
}

// Find is [Inputs.Get] for a caller that may need only the version. It returns nil if there is no such object.
func (in *Inputs) Find(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*Object, error) {
	id, found, err := in.find(ctx, kind, key)
	return found, readError(id, err)
}

// LastChange makes all objects of a kind an input, without reading them. It returns when any was
// last created, changed or deleted. That is the zero time if none was while some owner followed
// them, and outside a loop.
func (in *Inputs) LastChange(ctx context.Context, kind schema.GroupVersionKind) (time.Time, error) {
	resource, err := in.resource(ctx, kind, "")
	if err != nil {
		return time.Time{}, err
	}
	return in.source.lastChange(ctx, resource)
}

func (in *Inputs) kindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	if target := reflect.ValueOf(obj); target.Kind() != reflect.Pointer || target.IsNil() {
		return schema.GroupVersionKind{}, fmt.Errorf("want a pointer to an object, got %T", obj)
	}
	return apiutil.GVKForObject(obj, in.scheme)
}

// find also returns the identity that key stands for, as far as that is known.
func (in *Inputs) find(
	ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey,
) (objectID, *Object, error) {
	id := objectID{kind.GroupKind(), key}
	if key.Name == "" {
		return id, nil, errors.New("the key has no name, and a name may not be empty")
	}
	resource, err := in.resource(ctx, kind, key.Namespace)
	if err != nil {
		return id, nil, err
	}
	if id.key.Namespace, err = in.namespaceOf(resource, key.Namespace); err != nil {
		return id, nil, err
	}
	found, err := in.view(ctx, resource, id)
	in.doubtIf(err != nil)
	return id, found, err
}

func (in *Inputs) resource(
	ctx context.Context, kind schema.GroupVersionKind, namespace string,
) (*discovery.Resource, error) {
	in.mu.Lock()
	ended := in.ended
	if in.Offline() {
		in.requests = append(in.requests, Request{Kind: kind, Namespace: namespace})
	}
	in.mu.Unlock()
	if ended {
		return nil, errPassOver
	}
	resource, err := in.source.resource(ctx, kind)
	in.doubtIf(err != nil)
	if d := in.declared(); d != nil && in.Offline() {
		resource.Namespaced = !slices.Contains(d.ClusterScoped, kind.GroupKind())
	}
	return resource, err
}

// namespaceOf returns the namespace that a read of resource stands for, given the one that it names.
func (in *Inputs) namespaceOf(resource *discovery.Resource, named string) (string, error) {
	namespace := cmp.Or(named, in.namespace)
	switch {
	case !resource.Namespaced:
		return "", nil
	case namespace == "" && !in.Offline(): // Offline, the kind may be cluster-scoped for all that is known.
		return "", errors.New("it needs a namespace, since the object being reconciled has none")
	}
	return namespace, nil
}

func (in *Inputs) missing(kind schema.GroupVersionKind, id objectID) error {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	notFound := apierrors.NewNotFound(resource.GroupResource(), id.key.Name)
	if in.declared() == nil {
		return readError(id, notFound)
	}
	return &missingError{id: id, notFound: notFound}
}

func readError(id objectID, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read %s: %w", id, err)
}

// A Request names what a read asked for.
type Request struct {
	Kind      schema.GroupVersionKind
	Namespace string
}

// Requests returns what offline inputs have been asked for, whether or not they had it.
func (in *Inputs) Requests() []Request {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.requests
}
