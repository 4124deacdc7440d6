package inputs

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

const (
	// fewestBeforePrefetch is how many objects of a burst are fetched one by one in any case.
	fewestBeforePrefetch = 32
	// mostPrefetchedForEach bounds a prefetch by the objects that the burst has asked for so far. A list
	// takes about as long for this many objects as a get takes for one, so a prefetch at worst doubles the cost.
	mostPrefetchedForEach = 32
	// burstGap is how long after its last load a burst is over, and what it has prefetched is dropped.
	burstGap = 2 * time.Second
)

// A burst is many first loads of lists that differ only in the values of their labels, as when an
// operator starts and each owner lists its pods. Once it is large enough, one list serves them all.
type burst struct {
	end *time.Timer

	mu sync.Mutex
	// asked counts the objects, and nextCheck is the count at which a prefetch is next considered.
	asked, nextCheck int
	// namespace and values are what all the lists have in common.
	namespace string
	values    labels.Set
	// objects is nil until the prefetch.
	objects map[client.ObjectKey]*Object
}

type burstKey struct {
	watch     *metawatch.Watch
	labelKeys string
}

// prefetched returns the objects with the given keys, for a list that is loaded for the first time.
// It returns nil unless a prefetch has them all, in the versions that the watch shows.
func (w *Watcher) prefetched(
	ctx context.Context, of *discovery.Resource, q Query, keys []client.ObjectKey, watch *metawatch.Watch,
) map[client.ObjectKey]*Object {
	values := requiredValues(q.Selector)
	if len(values) == 0 || len(keys) == 0 {
		return nil
	}
	labelKeys := slices.Sorted(maps.Keys(values))
	b := w.joinBurst(burstKey{watch, strings.Join(labelKeys, ",")}, q.Namespace, values)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(q.Namespace, values, len(keys))
	if b.objects == nil && b.asked >= b.nextCheck {
		b.nextCheck = 2 * b.asked
		all := b.query(labelKeys)
		if len(watch.Select(all.Namespace, all.Selector)) <= mostPrefetchedForEach*b.asked {
			b.prefetch(ctx, w.client, of, all)
		}
	}

	found := make(map[client.ObjectKey]*Object, len(keys))
	for _, key := range keys {
		found[key] = b.objects[key]
		if found[key] == nil || found[key].Version != watch.State(key).Version {
			return nil
		}
	}
	return found
}

// requiredValues returns nil unless the selector asks only for labels with given values.
func requiredValues(selector labels.Selector) labels.Set {
	requirements, _ := selector.Requirements()
	values := labels.Set{}
	for _, requirement := range requirements {
		if operator := requirement.Operator(); operator != selection.Equals && operator != selection.DoubleEquals {
			return nil
		}
		values[requirement.Key()] = requirement.ValuesUnsorted()[0]
	}
	return values
}

// joinBurst returns the burst that is under way, or begins it.
func (w *Watcher) joinBurst(key burstKey, namespace string, values labels.Set) *burst {
	w.mu.Lock()
	defer w.mu.Unlock()
	if b := w.bursts[key]; b != nil {
		b.end.Reset(burstGap)
		return b
	}
	b := &burst{nextCheck: fewestBeforePrefetch, namespace: namespace, values: maps.Clone(values)}
	b.end = time.AfterFunc(burstGap, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.bursts, key)
	})
	w.bursts[key] = b
	return b
}

func (b *burst) add(namespace string, values labels.Set, objects int) {
	b.asked += objects
	if namespace != b.namespace {
		b.namespace = metav1.NamespaceAll
	}
	maps.DeleteFunc(b.values, func(key, value string) bool { return values[key] != value })
}

// query selects the objects that have all the label keys, and what the burst's lists have in common.
func (b *burst) query(labelKeys []string) Query {
	selector := labels.SelectorFromValidatedSet(b.values)
	for _, key := range labelKeys {
		exists, _ := labels.NewRequirement(key, selection.Exists, nil) // The key is from a selector, so it is valid.
		selector = selector.Add(*exists)
	}
	return Query{Namespace: b.namespace, Selector: selector}
}

// prefetch leaves a failure to the loads, each of which then fetches its own objects.
func (b *burst) prefetch(ctx context.Context, server apiClient, of *discovery.Resource, q Query) {
	listed, _ := server.list(ctx, of, q)
	b.objects = make(map[client.ObjectKey]*Object, len(listed))
	for _, object := range listed {
		b.objects[object.Key] = object
	}
}
