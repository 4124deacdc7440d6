// Package crds says when the kinds that a cluster serves may have changed.
package crds

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

const (
	syncTimeout = time.Minute
	// A change is announced at once, and then echoes more times at doubling intervals.
	echoes    = 6
	firstEcho = 200 * time.Millisecond
)

var resource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// Watch watches the metadata of CustomResourceDefinitions until ctx ends. It
// returns once the watch is synced, or with the reason why it cannot be.
//
// From then on it calls changed, from one goroutine, with the API group of each
// definition that is added, changed or removed. Discovery lags a definition and
// sends no event when it catches up, so each call is repeated a few times over the
// next 13 seconds.
func Watch(ctx context.Context, c cluster.Cluster, changed func(group string)) error {
	groups := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstEcho, time.Minute))
	err := inform(ctx, c, func(name string) {
		_, group, _ := strings.Cut(name, ".")
		groups.Forget(group)
		groups.Add(group)
	})
	if err != nil {
		groups.ShutDown()
		return fmt.Errorf("listing and watching %s: %w", resource.GroupResource(), err)
	}
	context.AfterFunc(ctx, groups.ShutDown)
	go announce(groups, changed)
	return nil
}

func announce(groups workqueue.TypedRateLimitingInterface[string], changed func(group string)) {
	for {
		group, ended := groups.Get()
		if ended {
			return
		}
		changed(group)
		if groups.NumRequeues(group) < echoes {
			groups.AddRateLimited(group)
		}
		groups.Done(group)
	}
}

// inform passes on the name of each definition that changes after it has returned nil.
func inform(ctx context.Context, c cluster.Cluster, changed func(name string)) error {
	client, err := metadata.NewForConfigAndClient(c.GetConfig(), c.GetHTTPClient())
	if err != nil {
		return err
	}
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
			list, err := client.Resource(resource).List(ctx, options)
			if err != nil {
				report(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := client.Resource(resource).Watch(ctx, options)
			report(err)
			return w, err
		},
	}, listThenWatch{}), &metav1.PartialObjectMetadata{}, 0)
	if err := informer.SetTransform(keepIdentity); err != nil {
		return err
	}
	if _, err := informer.AddEventHandler(events(changed)); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		informer.RunWithContext(ctx)
	}()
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
	return err
}

// listThenWatch turns off streamed lists, so that an open watch proves a finished list.
type listThenWatch struct{}

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func events(changed func(name string)) toolscache.ResourceEventHandler {
	notify := func(obj any) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
			changed(name.Name)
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

// keepIdentity drops the rest of the metadata: kubectl stores a whole definition in an annotation.
func keepIdentity(obj any) (any, error) {
	if definition, ok := obj.(*metav1.PartialObjectMetadata); ok {
		definition.ObjectMeta = metav1.ObjectMeta{Name: definition.Name, ResourceVersion: definition.ResourceVersion}
	}
	return obj, nil
}
