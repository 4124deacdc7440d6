package metawatch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/relist"
)

const openTimeout = time.Minute

// A Watch knows the resourceVersion of each object of a resource.
type Watch struct {
	stop context.CancelFunc
	// answered is closed when the watch first opens, or a request first fails.
	answered chan struct{}
	once     sync.Once

	mu       sync.RWMutex
	versions map[types.NamespacedName]string // nil until the first list
	opened   bool
	// failure is that of the latest request, until the watch opens again.
	failure error
	// listeners is replaced and never changed, so that they can be called without the lock.
	listeners []*listener
}

type listener struct{ changed func(types.NamespacedName) }

func start(resource metadata.ResourceInterface, name string) *Watch {
	ctx, stop := context.WithCancel(log.IntoContext(context.Background(), log.Log))
	w := &Watch{stop: stop, answered: make(chan struct{})}
	// A reflector retries for ever and returns no error, so failures are taken from its requests.
	go relist.Run(ctx, relist.Source{
		Name: "the metadata of " + name,
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := resource.List(ctx, options)
			if err != nil {
				w.noteAnswer(err)
				return nil, err
			}
			// The reflector holds every page until it has the last.
			for i, item := range page.Items {
				page.Items[i].ObjectMeta = metav1.ObjectMeta{Namespace: item.Namespace, Name: item.Name, ResourceVersion: item.ResourceVersion}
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

// Version returns the resourceVersion of an object, or "" if there is no such
// object. Like any cache it answers through an outage, but it returns an error while
// the server refuses the watch, since that does not pass by itself.
func (w *Watch) Version(key types.NamespacedName) (string, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if apierrors.IsForbidden(w.failure) {
		return "", w.failure
	}
	return w.versions[key], nil
}

func (w *Watch) noteAnswer(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure, w.opened = err, w.opened || err == nil
	w.once.Do(func() { close(w.answered) })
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

func (w *Watch) add(l *listener) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners = append(slices.Clip(w.listeners), l)
}

func (w *Watch) remove(l *listener) (left int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners = slices.DeleteFunc(slices.Clone(w.listeners), func(other *listener) bool { return other == l })
	return len(w.listeners)
}

// update calls edit with the lock held, and then tells the listeners of the keys that it returns.
func (w *Watch) update(edit func() (changed []types.NamespacedName)) {
	w.mu.Lock()
	changed, listeners := edit(), w.listeners
	w.mu.Unlock()
	for _, key := range changed {
		for _, l := range listeners {
			l.changed(key)
		}
	}
}

// A store is the side of a Watch that its reflector writes to.
type store struct{ w *Watch }

func (s store) Add(obj any) error { return s.Update(obj) }

func (s store) Update(obj any) error {
	key, version := identify(obj)
	s.w.update(func() []types.NamespacedName {
		s.w.versions[key] = version
		return []types.NamespacedName{key}
	})
	return nil
}

func (s store) Delete(obj any) error {
	key, _ := identify(obj)
	s.w.update(func() []types.NamespacedName {
		delete(s.w.versions, key)
		return []types.NamespacedName{key}
	})
	return nil
}

// Replace takes a new list as the truth, also if its versions are older, as after a restore of etcd.
func (s store) Replace(objs []any, _ string) error {
	listed := make(map[types.NamespacedName]string, len(objs))
	for _, obj := range objs {
		key, version := identify(obj)
		listed[key] = version
	}
	s.w.update(func() (changed []types.NamespacedName) {
		if s.w.versions != nil {
			changed = differences(s.w.versions, listed)
		}
		s.w.versions = listed
		return changed
	})
	return nil
}

func (store) Resync() error { return nil }

func identify(obj any) (key types.NamespacedName, version string) {
	object := obj.(metav1.Object)
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}, object.GetResourceVersion()
}

func differences(before, after map[types.NamespacedName]string) (keys []types.NamespacedName) {
	for key, version := range after {
		if before[key] != version {
			keys = append(keys, key)
		}
	}
	for key := range before {
		if _, ok := after[key]; !ok {
			keys = append(keys, key)
		}
	}
	return keys
}
