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

func (d *decoder[T]) decode(untyped *unstructured.Unstructured) (T, error) {
	obj := d.newObject()
	return obj, convert.Into(untyped, obj)
}

func (d *decoder[T]) OnAdd(added any, initial bool) {
	untyped := added.(*unstructured.Unstructured)
	obj, err := d.decode(untyped)
	if err != nil {
		d.warn(untyped, err)
		return
	}
	d.next.OnAdd(obj, initial)
}

func (d *decoder[T]) OnUpdate(before, after any) {
	untyped := after.(*unstructured.Unstructured)
	old, oldErr := d.decode(before.(*unstructured.Unstructured))
	obj, err := d.decode(untyped)
	switch {
	case err == nil && oldErr == nil:
		d.next.OnUpdate(old, obj)
	case err == nil:
		d.next.OnAdd(obj, false)
	case oldErr == nil || oldErr.Error() != err.Error():
		d.drop(client.ObjectKeyFromObject(untyped))
		d.warn(untyped, err)
	}
}

func (d *decoder[T]) OnDelete(deleted any) {
	last, unknown := unwrapTombstone(deleted)
	untyped := last.(*unstructured.Unstructured)
	obj, err := d.decode(untyped)
	if err != nil {
		unknown = true
		metadata := &unstructured.Unstructured{Object: map[string]any{"metadata": untyped.Object["metadata"]}}
		obj, _ = d.decode(metadata) // The server has checked the metadata.
	}
	if unknown {
		d.next.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: obj})
	} else {
		d.next.OnDelete(obj)
	}
}
