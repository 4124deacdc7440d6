package primary

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

// A decoder takes over from a typed informer. It handles the events of an unstructured
// one, and passes on those whose objects fit the Go type.
type decoder[T client.Object] struct {
	store     Store[T]
	newObject func() T
	next      toolscache.ResourceEventHandler
	warn      func(*unstructured.Unstructured, error)

	// turn holds a token while an event is handled, so that deleteUnlisted keeps to their order.
	turn    chan struct{}
	objects map[client.ObjectKey]decoded[T]
}

type decoded[T client.Object] struct {
	object T
	// failure is set instead of object if that does not fit.
	failure string
	// unlisted says that only the typed informer has shown it.
	unlisted bool
}

func newDecoder[T client.Object](store Store[T], newObject func() T, next toolscache.ResourceEventHandler, warn func(*unstructured.Unstructured, error)) *decoder[T] {
	d := &decoder[T]{store: store, newObject: newObject, next: next, warn: warn, turn: make(chan struct{}, 1), objects: map[client.ObjectKey]decoded[T]{}}
	for _, obj := range store.Objects() {
		d.objects[client.ObjectKeyFromObject(obj)] = decoded[T]{object: obj, unlisted: true}
	}
	return d
}

func (d *decoder[T]) takeTurn() (done func()) {
	d.turn <- struct{}{}
	return func() { <-d.turn }
}

func (d *decoder[T]) OnUpdate(_, obj any) { d.OnAdd(obj, false) }

func (d *decoder[T]) OnAdd(added any, initial bool) {
	defer d.takeTurn()()
	untyped, obj := added.(*unstructured.Unstructured), d.newObject()
	key := client.ObjectKeyFromObject(untyped)
	last, known := d.objects[key]
	if err := decode(untyped.Object, obj); err != nil {
		// The error of a type with its own UnmarshalJSON, such as metav1.Duration, names no field.
		err = jsonpath.AtFault(untyped.Object, err, jsonpath.ToField, func(part map[string]any) error { return decode(part, d.newObject()) })
		d.objects[key] = decoded[T]{failure: err.Error()}
		if d.store.Drop(key); last.failure != err.Error() {
			d.warn(untyped, err)
		}
		return
	}
	d.objects[key] = decoded[T]{object: obj}
	switch {
	case !known || last.failure != "":
		d.next.OnAdd(obj, initial)
	case !last.unlisted || last.object.GetResourceVersion() != obj.GetResourceVersion():
		d.next.OnUpdate(last.object, obj)
	}
}

func (d *decoder[T]) OnDelete(deleted any) {
	defer d.takeTurn()()
	last, unknown := unwrapTombstone(deleted)
	untyped, obj := last.(*unstructured.Unstructured), d.newObject()
	delete(d.objects, client.ObjectKeyFromObject(untyped))
	if decode(untyped.Object, obj) != nil {
		obj, unknown = d.newObject(), true
		_ = decode(map[string]any{"metadata": untyped.Object["metadata"]}, obj) // The server has checked that much.
	}
	if unknown {
		d.next.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: obj})
	} else {
		d.next.OnDelete(obj)
	}
}

// deleteUnlisted tells of the objects that went while neither informer was at work.
func (d *decoder[T]) deleteUnlisted() {
	defer d.takeTurn()()
	for key, last := range d.objects {
		if last.unlisted {
			delete(d.objects, key)
			d.next.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: last.object})
		}
	}
}

// decode goes through JSON, so that it accepts and refuses just what a typed informer does.
func decode(content any, into client.Object) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
