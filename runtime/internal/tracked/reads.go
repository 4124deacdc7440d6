package tracked

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

var (
	errPassOver    = errors.New("the pass is over")
	errNoNamespace = errors.New("the key needs a namespace, since the object being reconciled has none")
)

// Reads are the inputs of one pass over Owner. They are safe for concurrent use.
type Reads struct {
	Tracker *Tracker
	Owner   client.ObjectKey

	mu     sync.Mutex // taken before the index's
	inputs sets.Set[input]
	ended  bool
}

// Read implements reconcile.Read.
func (r *Reads) Read(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	if target := reflect.ValueOf(obj); target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("read %s: want a pointer to an object, got %T", nameOf(key), obj)
	}
	gvk, err := apiutil.GVKForObject(obj, r.Tracker.cluster.GetScheme())
	if err != nil {
		return fmt.Errorf("read %s: %w", nameOf(key), err)
	}
	kind, key, err := r.resolve(gvk, key)
	if err == nil {
		err = r.read(ctx, kind, key, obj)
	}
	if err != nil {
		return fmt.Errorf("read %s %s: %w", gvk.Kind, nameOf(key), err)
	}
	return nil
}

// Version is like an unstructured read in the pass of ctx, of which only the resourceVersion is
// wanted. That is empty if there is no such object. known is false outside a loop, and if the read fails.
func Version(ctx context.Context, gvk schema.GroupVersionKind, key client.ObjectKey) (version string, known bool) {
	reader, _ := ReaderFrom(ctx)
	r, inLoop := reader.(*Reads)
	if !inLoop {
		return "", false
	}
	kind, key, err := r.resolve(gvk, key)
	if err != nil {
		return "", false
	}
	kept, err := r.load(ctx, kind, key, reflect.TypeFor[unstructured.Unstructured]())
	if kept == nil {
		return "", err == nil
	}
	return kept.GetResourceVersion(), true
}

// Refer makes an object an input without reading or watching it: the caller watches, and asks [Tracker.OwnersOf].
func (r *Reads) Refer(gvk schema.GroupVersionKind, key client.ObjectKey) error {
	_, key, err := r.resolve(gvk, key)
	if err == nil {
		_, err = r.add(input{gvk, key})
	}
	if err != nil && !errors.Is(err, errNoNamespace) {
		return fmt.Errorf("follow %s %s: %w", gvk.Kind, nameOf(key), err)
	}
	return nil
}

// End drops the inputs that only earlier passes had or, if the owner is gone, all of them.
func (r *Reads) End(ownerExists bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; !ownerExists {
		r.inputs = nil
		r.Tracker.slots.Delete(r.Owner)
	}
	r.Tracker.index.retain(r.Owner, r.inputs)
}

// resolve returns the kind, and the key with the namespace that it stands for.
func (r *Reads) resolve(gvk schema.GroupVersionKind, key client.ObjectKey) (*watchedKind, client.ObjectKey, error) {
	kind, err := r.Tracker.kindOrAwait(gvk)
	if meta.IsNoMatchError(err) {
		// The second look is for a kind that came before the owner was in the index.
		if _, err = r.add(kindInput(gvk)); err == nil {
			kind, err = r.Tracker.kindOrAwait(gvk)
		}
	}
	switch {
	case err != nil:
	case !kind.namespaced():
		key.Namespace = ""
	case key.Namespace == "" && r.Owner.Namespace == "":
		err = errNoNamespace
	case key.Namespace == "":
		key.Namespace = r.Owner.Namespace
	}
	return kind, key, err
}

// track enters an input in the index. From then on, any change to it wakes the owner.
func (r *Reads) track(ctx context.Context, kind *watchedKind, key client.ObjectKey) (*entry, *metawatch.Watch, error) {
	watch, err := r.Tracker.watchFor(ctx, kind, key.Namespace)
	if err != nil {
		return nil, nil, err
	}
	e, err := r.add(input{kind.GroupVersionKind, key})
	return e, watch, err
}

func (r *Reads) add(in input) (*entry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return nil, errPassOver
	}
	if r.inputs == nil {
		r.inputs = sets.New[input]()
	}
	r.inputs.Insert(in)
	return r.Tracker.index.add(r.Owner, in), nil
}

// load returns the cache's own copy of an input, as a pointer to goType, or nil if there is none.
func (r *Reads) load(ctx context.Context, kind *watchedKind, key client.ObjectKey, goType reflect.Type) (client.Object, error) {
	e, watch, err := r.track(ctx, kind, key)
	if err != nil {
		return nil, err
	}
	watched := func() (string, error) { return watch.Version(key) }
	return e.load(ctx, goType, watched, func() (client.Object, error) {
		fresh := reflect.New(goType).Interface().(client.Object)
		fresh.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
		if err := r.Tracker.cluster.GetAPIReader().Get(ctx, key, fresh); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		fresh.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind) // Decoding into a Go type clears it.
		return fresh, nil
	})
}

func (r *Reads) read(ctx context.Context, kind *watchedKind, key client.ObjectKey, obj client.Object) error {
	target := reflect.ValueOf(obj).Elem()
	kept, err := r.load(ctx, kind, key, target.Type())
	switch {
	case err != nil:
		return err
	case kept == nil:
		return apierrors.NewNotFound(kind.Resource.GroupResource(), key.Name)
	case ctx.Value(sharingKey{}) == nil:
		kept = kept.DeepCopyObject().(client.Object)
	}
	target.Set(reflect.ValueOf(kept).Elem())
	return nil
}

func nameOf(key client.ObjectKey) string { return strings.TrimPrefix(key.String(), "/") }
