package metawatch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/relist"
)

const (
	openTimeout = time.Minute
	// pageSize is four times client-go's, since metadata is small and pages are fetched one after another.
	pageSize = 2000
)

// A Watch knows the [State] of each object of a resource.
type Watch struct {
	stop context.CancelFunc
	// answered is closed when the watch first opens, or a request first fails.
	answered chan struct{}
	once     sync.Once

	mu     sync.RWMutex
	states map[types.NamespacedName]State // nil until the first list
	opened bool
	// failure is the error of the latest request, until the watch opens again.
	failure error
	// listeners is replaced and never changed, so that they can be called without the lock.
	listeners []*Listener
}

// A Listener is told what a watch sees after its first list, when [Watch.State] already shows
// it. No func may block, and only Changed is required.
type Listener struct {
	// Changed is called for each object that is created, changed or deleted.
	Changed func(Change)
	// Relisted follows the changes that a new list has shown. An object that came and went while
	// the watch was down is not among those.
	Relisted func()
	// Lost says that the resource is no longer served, and that the watch has ended.
	Lost func()
}

func start(resource metadata.ResourceInterface, name string) *Watch {
	ctx, stop := context.WithCancel(log.IntoContext(context.Background(), log.Log))
	w := &Watch{stop: stop, answered: make(chan struct{})}
	// A reflector retries for ever and returns no error, so failures are taken from its requests.
	go relist.Run(ctx, relist.Source{
		Name: "the metadata of " + name,
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.Limit > 0 { // A reflector asks for no limit when its pages have expired.
				options.Limit = pageSize
			}
			page, err := resource.List(ctx, options)
			if err != nil {
				w.noteAnswer(err)
				return nil, err
			}
			// The reflector holds every page until it has the last.
			for i, item := range page.Items {
				page.Items[i].ObjectMeta = metav1.ObjectMeta{
					Namespace: item.Namespace, Name: item.Name,
					ResourceVersion: item.ResourceVersion, Labels: item.Labels,
				}
			}
			return page, nil
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := resource.Watch(ctx, options)
			w.noteAnswer(err)
			return events, err
		},
	}, &metav1.PartialObjectMetadata{}, store{w})
	return w
}

// State returns the state of an object. Like any cache, a watch answers through an outage.
func (w *Watch) State(key types.NamespacedName) State {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.states[key]
}

// Select returns the keys of the objects that match selector: in namespace or, if that is empty, in all.
func (w *Watch) Select(namespace string, selector labels.Selector) []types.NamespacedName {
	w.mu.RLock()
	defer w.mu.RUnlock()
	matches := Matcher(selector)
	var keys []types.NamespacedName
	for key, state := range w.states {
		if (namespace == "" || key.Namespace == namespace) && matches(state.Labels) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Err returns the server's answer while it forbids the watch, or once the resource is no longer
// served. Neither passes by itself, so the watch must not be believed.
func (w *Watch) Err() error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if apierrors.IsForbidden(w.failure) || apierrors.IsNotFound(w.failure) {
		return w.failure
	}
	return nil
}

func (w *Watch) lost() bool { return apierrors.IsNotFound(w.Err()) }

func (w *Watch) noteAnswer(err error) {
	if w.lost() {
		return
	}
	w.mu.Lock()
	w.failure = err
	w.opened = w.opened || err == nil
	opened, listeners := w.opened, w.listeners
	w.mu.Unlock()
	w.once.Do(func() { close(w.answered) })

	if !apierrors.IsNotFound(err) {
		return
	}
	w.stop()
	for _, listener := range listeners {
		if opened && listener.Lost != nil {
			listener.Lost()
		}
	}
}

func (w *Watch) awaitOpen(ctx context.Context) error {
	select {
	case <-w.answered:
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(openTimeout):
		return fmt.Errorf("no answer in %s", openTimeout)
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.opened {
		return nil
	}
	return w.failure
}

func (w *Watch) add(listener *Listener) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners = append(slices.Clip(w.listeners), listener)
}

func (w *Watch) remove(listener *Listener) (left int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners = slices.DeleteFunc(slices.Clone(w.listeners), func(other *Listener) bool { return other == listener })
	return len(w.listeners)
}
