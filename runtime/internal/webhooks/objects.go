package webhooks

import (
	"context"
	"fmt"
	"path"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/relist"
)

// An objectRef names one object.
type objectRef struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

func (r objectRef) String() string { return r.resource.Resource + " " + path.Join(r.namespace, r.name) }

// watchedObjects reads single objects from the server, and signals when any that it has read changes.
// It watches each by name, so a role with resourceNames is enough. It is for one goroutine.
type watchedObjects struct {
	client  dynamic.Interface
	changed signal
	watched sets.Set[objectRef]
	watches sync.WaitGroup
}

func (w *watchedObjects) of(ref objectRef) dynamic.ResourceInterface {
	return w.client.Resource(ref.resource).Namespace(ref.namespace)
}

// get returns nil if there is no such object. The watch that it starts lasts as long as ctx.
func (w *watchedObjects) get(ctx context.Context, ref objectRef) (*unstructured.Unstructured, error) {
	obj, err := w.of(ref).Get(ctx, ref.name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	if !w.watched.Has(ref) {
		w.watched.Insert(ref)
		w.watches.Go(func() { w.watch(ctx, ref) })
	}
	return obj, nil
}

func (w *watchedObjects) watch(ctx context.Context, ref objectRef) {
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, ref.name).String()
	source := relist.Source{
		Name: ref.String(),
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = byName
			return w.of(ref).List(ctx, options)
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = byName
			return w.of(ref).Watch(ctx, options)
		},
	}
	relist.Run(ctx, source, &unstructured.Unstructured{}, w.changed)
}

// A signal is a reflector's store that keeps nothing, and only tells that something has changed.
type signal chan struct{}

func (s signal) raise() error {
	select {
	case s <- struct{}{}:
	default:
	}
	return nil
}

func (s signal) Add(any) error               { return s.raise() }
func (s signal) Update(any) error            { return s.raise() }
func (s signal) Delete(any) error            { return s.raise() }
func (s signal) Replace([]any, string) error { return s.raise() }
func (signal) Resync() error                 { return nil }
