package inputs

import (
	"cmp"
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// Memory is the objects that [InMemory] finds.
type Memory struct {
	// Objects are typed or unstructured, and may be nil. Of two with one name the last counts, as if
	// they were applied in order.
	Objects []client.Object
	// Namespace is the default for objects that name no namespace.
	Namespace string
	// Scheme knows the typed objects, and the types that they are read into.
	Scheme *runtime.Scheme
}

// InMemory begins a pass over an owner that finds the objects in memory and nothing else.
func InMemory(memory Memory, ownerNamespace string) *Inputs {
	return &Inputs{source: memorySource{&memory}, scheme: memory.Scheme, namespace: ownerNamespace}
}

type memorySource struct{ *Memory }

// resource takes every kind for namespaced, until a declaration says otherwise. Objects and keys that
// name no namespace have the same default, so an object of another cluster-scoped kind is still found.
func (memorySource) resource(_ context.Context, kind schema.GroupVersionKind) (*discovery.Resource, error) {
	resource := kind.GroupVersion().WithResource("")
	return &discovery.Resource{GroupVersionResource: resource, Kind: kind.Kind, Namespaced: true}, nil
}

func (m memorySource) get(_ context.Context, of *discovery.Resource, key client.ObjectKey, _ *Object) (*Object, error) {
	given := m.ofKind(of)[key]
	if given == nil {
		return nil, nil
	}
	return objectOf(of, key, given), nil
}

func (m memorySource) list(_ context.Context, of *discovery.Resource, q Query) ([]*Object, error) {
	var selected []*Object
	for key, given := range m.ofKind(of) {
		if q.matches(key, labels.Set(given.GetLabels())) {
			selected = append(selected, objectOf(of, key, given))
		}
	}
	return selected, nil
}

func (m memorySource) ofKind(of *discovery.Resource) map[client.ObjectKey]client.Object {
	found := map[client.ObjectKey]client.Object{}
	for _, given := range m.Objects {
		if given == nil || reflect.ValueOf(given).IsNil() {
			continue
		}
		its, err := apiutil.GVKForObject(given, m.Scheme)
		if err != nil {
			its = given.GetObjectKind().GroupVersionKind()
		}
		key := client.ObjectKey{Name: given.GetName()}
		if of.Namespaced {
			key.Namespace = cmp.Or(given.GetNamespace(), m.Namespace)
		}
		if its.GroupKind() == of.GroupKind() {
			found[key] = given
		}
	}
	return found
}

func (memorySource) lastChange(context.Context, *discovery.Resource) (time.Time, error) {
	return time.Time{}, nil
}

func (memorySource) invalidate(schema.GroupKind, client.ObjectKey) {}

func (memorySource) anyReplaced(context.Context, []*Object) (bool, error) { return false, nil }

func (memorySource) answers() *answers { return nil }

func objectOf(of *discovery.Resource, key client.ObjectKey, given client.Object) *Object {
	return &Object{
		Kind: of.GroupVersionKind(), Key: key, UID: given.GetUID(), Version: given.GetResourceVersion(),
		Content: givenContent{given, key.Namespace},
	}
}

type givenContent struct {
	object    client.Object
	namespace string
}

func (c givenContent) Into(obj runtime.Object) error {
	if reflect.TypeOf(obj) == reflect.TypeOf(c.object) { // JSON would round times to seconds.
		reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(c.object.DeepCopyObject()).Elem())
	} else if err := convert.Into(c.object, obj); err != nil {
		return err
	}
	obj.(metav1.Object).SetNamespace(c.namespace)
	if secret, ok := obj.(*corev1.Secret); ok {
		mergeStringData(secret)
	}
	return nil
}

// mergeStringData does what the API server does when it stores a Secret.
func mergeStringData(secret *corev1.Secret) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}
