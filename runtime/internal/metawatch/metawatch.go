// Package metawatch follows which objects of a resource exist, and at which
// resourceVersion. It keeps nothing else: kubectl stores a whole object, a Secret's
// data included, in an annotation.
package metawatch

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
)

const syncTimeout = time.Minute

// A Change says that an object was created, changed or deleted.
type Change struct {
	Key types.NamespacedName
}

// A Watch follows one resource.
type Watch struct{}

// Start watches until ctx ends. It returns once it has listed the objects and is
// watching them, or with the reason why it cannot. It passes later changes to changed, one at a time.
func Start(ctx context.Context, resource metadata.ResourceInterface, _ metav1.ListOptions, changed func(Change)) (*Watch, error) {
	// An informer retries for ever, so the first failure is taken from its requests.
	first := make(chan error, 1)
	report := func(err error) {
		select {
		case first <- err:
		default:
		}
	}
	informer := toolscache.NewSharedInformer(toolscache.ToListWatcherWithWatchListSemantics(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := resource.List(ctx, options)
			if err != nil {
				report(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := resource.Watch(ctx, options)
			report(err)
			return w, err
		},
	}, listThenWatch{}), &metav1.PartialObjectMetadata{}, 0)
	if err := informer.SetTransform(keepIdentity); err != nil {
		return nil, err
	}
	if _, err := informer.AddEventHandler(events(changed)); err != nil {
		return nil, err
	}

	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		informer.RunWithContext(ctx)
	}()
	var err error
	select {
	case err = <-first:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(syncTimeout):
		err = fmt.Errorf("no answer in %s", syncTimeout)
	}
	if err != nil {
		stop()
	}
	return &Watch{}, err
}

// listThenWatch turns off streamed lists, so that an open watch proves a finished list.
type listThenWatch struct{}

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func events(changed func(Change)) toolscache.ResourceEventHandler {
	notify := func(obj any) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
			changed(Change{Key: name.AsNamespacedName()})
		}
	}
	return toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, initial bool) {
			if !initial {
				notify(obj)
			}
		},
		UpdateFunc: func(old, obj any) {
			if old.(metav1.Object).GetResourceVersion() != obj.(metav1.Object).GetResourceVersion() {
				notify(obj)
			}
		},
		DeleteFunc: notify,
	}
}

func keepIdentity(obj any) (any, error) {
	if object, ok := obj.(*metav1.PartialObjectMetadata); ok {
		object.ObjectMeta = metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, ResourceVersion: object.ResourceVersion}
	}
	return obj, nil
}
