package inputs

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// mostGets is how many objects of a list are fetched one by one, all at once. More than that are
// listed, which takes one request but has the server go through every object of the namespace.
const mostGets = 8

// load returns the objects of an entry, and asks the server for those that are in doubt.
//
// That one named object is absent is asked of the server too: the object may be newer than the
// watch, and a handler that takes it for missing may generate it again.
func (w *Watcher) load(
	ctx context.Context, of *discovery.Resource, e *entry, watch *metawatch.Watch,
) ([]*Object, error) {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var due map[client.ObjectKey]doubt
	w.index.locked(func() { due = e.takeDue() })
	if due == nil {
		return e.objects, nil
	}

	objects := map[client.ObjectKey]*Object{}
	for _, object := range e.objects {
		objects[object.Key] = object
	}
	keys := keysToFetch(e, due, objects, watch)
	var fetched map[client.ObjectKey]*Object
	var err error
	// Any other doubt may be about a write that the watch does not show yet.
	if len(objects) == 0 && len(due) == 1 && due[wholeList] == invalid {
		fetched = w.prefetched(ctx, of, e.query(), keys, watch)
	}
	if fetched == nil {
		fetched, err = w.fetch(ctx, of, e, keys)
	}
	if err != nil {
		w.index.locked(func() { e.invalidateUnconfirmed() })
		return nil, err
	}
	maps.Copy(objects, fetched)
	maps.DeleteFunc(objects, func(key client.ObjectKey, object *Object) bool {
		return object == nil || e.input.isList && !e.query().matches(key, object.labels)
	})
	e.objects = slices.Collect(maps.Values(objects))

	w.index.locked(func() { settle(e, due, fetched, watch) })
	return e.objects, nil
}

// cached returns an object that some owner reads by name, or nil unless it is at hand and beyond doubt.
func (w *Watcher) cached(of *discovery.Resource, key client.ObjectKey) (object *Object) {
	w.index.locked(func() {
		e := w.index.byInput[input{kind: of.GroupVersionKind(), key: key}]
		if e == nil || len(e.doubts) > 0 || w.life.Err() != nil {
			return
		}
		select {
		case e.turn <- struct{}{}:
			defer func() { <-e.turn }()
		default:
			return
		}
		if len(e.objects) > 0 {
			object = e.objects[0]
		}
	})
	return object
}

// keysToFetch returns the objects about which the doubts cannot be settled from the watch.
func keysToFetch(
	e *entry, due map[client.ObjectKey]doubt, cached map[client.ObjectKey]*Object, watch *metawatch.Watch,
) []client.ObjectKey {
	var keys []client.ObjectKey
	for key, reason := range due {
		switch {
		case key == wholeList:
			keys = append(keys, watch.Select(e.input.key.Namespace, e.selector)...)
			keys = slices.AppendSeq(keys, maps.Keys(cached))
		case reason == invalid || cached[key] == nil || cached[key].Version != watch.State(key).Version:
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, compareKeys)
	return slices.Compact(keys)
}

// fetch returns the server's answer for each of keys, which is nil for an object that does not
// exist or is not in the entry's list. It may return further objects of the list.
func (w *Watcher) fetch(
	ctx context.Context, of *discovery.Resource, e *entry, keys []client.ObjectKey,
) (map[client.ObjectKey]*Object, error) {
	answers := make([]*Object, len(keys))
	var listed []*Object
	var requests errgroup.Group
	if len(keys) > mostGets {
		requests.Go(func() (err error) {
			listed, err = w.client.list(ctx, of, e.query())
			return err
		})
	} else {
		for i, key := range keys {
			requests.Go(func() (err error) {
				answers[i], err = w.client.get(ctx, of, key)
				return err
			})
		}
	}
	if err := requests.Wait(); err != nil {
		return nil, err
	}
	fetched := make(map[client.ObjectKey]*Object, len(keys))
	for i, key := range keys {
		fetched[key] = answers[i]
	}
	for _, object := range listed {
		fetched[object.Key] = object
	}
	return fetched, nil
}

// settle ends the doubts that were due, apart from those about an answer that the watch does not bear out.
func settle(e *entry, due map[client.ObjectKey]doubt, fetched map[client.ObjectKey]*Object, watch *metawatch.Watch) {
	for key := range due {
		e.confirm(key)
	}
	for key, object := range fetched {
		watched := watch.State(key)
		outsideList := object == nil && e.input.isList && !e.query().matches(key, watched.Labels)
		if object.GetVersion() != watched.Version && !outsideList {
			e.doubt(key, unconfirmed)
		}
	}
}
