package primary

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// A decoder handles the events of an unstructured informer, and passes on the objects that fit the Go type.
// To the next handler, an object that is mended is a new object.
type decoder[T client.Object] struct {
	newObject func() T
	next      toolscache.ResourceEventHandler
	// drop is called for an object that has stopped fitting.
	drop func(client.ObjectKey)
	// warn is called once for each reason why an object does not fit.
	warn func(*unstructured.Unstructured, error)
}

// decode takes an object of the informer, which package ownercache may have decoded already.
func (d *decoder[T]) decode(cached any) (T, error) {
	if obj, isDecoded := cached.(T); isDecoded {
		return obj, nil
	}
	obj := d.newObject()
	return obj, convert.Into(cached.(*unstructured.Unstructured), obj)
}

func (d *decoder[T]) OnAdd(added any, initial bool) {
	obj, err := d.decode(added)
	if err != nil {
		d.warn(added.(*unstructured.Unstructured), err)
		return
	}
	d.next.OnAdd(obj, initial)
}

func (d *decoder[T]) OnUpdate(before, after any) {
	old, oldErr := d.decode(before)
	obj, err := d.decode(after)
	switch {
	case err == nil && oldErr == nil:
		d.next.OnUpdate(old, obj)
	case err == nil:
		d.next.OnAdd(obj, false)
	case oldErr == nil || oldErr.Error() != err.Error():
		untyped := after.(*unstructured.Unstructured)
		d.drop(client.ObjectKeyFromObject(untyped))
		d.warn(untyped, err)
	}
}

func (d *decoder[T]) OnDelete(deleted any) {
	last, unknown := unwrapTombstone(deleted)
	obj, err := d.decode(last)
	if err != nil {
		unknown = true
		metadata := map[string]any{"metadata": last.(*unstructured.Unstructured).Object["metadata"]}
		obj, _ = d.decode(&unstructured.Unstructured{Object: metadata}) // The server has checked the metadata.
	}
	if unknown {
		d.next.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: obj})
	} else {
		d.next.OnDelete(obj)
	}
}
