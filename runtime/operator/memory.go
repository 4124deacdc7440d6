package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	k8sjson "sigs.k8s.io/json"
)

// InMemoryReader returns a Reader that finds objects, typed or unstructured, and
// nothing else. An object with no namespace is in the owner's.
func (d Declaration) InMemoryReader(owner client.Object, objects []client.Object) Reader {
	scheme := runtime.NewScheme()
	if err := d.addToScheme(scheme); err != nil {
		return func(context.Context, client.ObjectKey, client.Object) error { return err }
	}
	return ownerInputs{inMemory{owner.GetNamespace(), objects}, owner.GetNamespace(), scheme}.Read
}

// inMemory is the source of the command render, and of unit tests.
type inMemory struct {
	defaultNamespace string
	objects          []client.Object
}

// Only a cluster knows. Since objects and keys have the same default, it makes no difference.
func (inMemory) namespaced(schema.GroupVersionKind) (bool, error) { return true, nil }

func (m inMemory) get(_ context.Context, kind schema.GroupVersionKind, key client.ObjectKey, obj client.Object) error {
	wanted := Kind{gvk: kind, object: reflect.TypeOf(obj).Elem()}
	// Of two with one name the last counts, as if they were applied in order.
	for _, stored := range slices.Backward(m.objects) {
		if isNil(stored) || stored.GetName() != key.Name || cmp.Or(stored.GetNamespace(), m.defaultNamespace) != key.Namespace || !wanted.matches(stored) {
			continue
		}
		if err := copyInto(obj, stored); err != nil {
			return fmt.Errorf("reading %s: %w", idOf(kind, key), err)
		}
		if secret, ok := obj.(*corev1.Secret); ok {
			mergeStringData(secret)
		}
		return nil
	}
	return notFound(kind, key.Name)
}

// copyInto makes dst a copy of src, which is of the same type or unstructured.
func copyInto(dst, src client.Object) error {
	if reflect.TypeOf(dst) == reflect.TypeOf(src) {
		reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src.DeepCopyObject()).Elem())
		return nil
	}
	if _, ok := src.(runtime.Unstructured); !ok {
		return fmt.Errorf("it is a %T, and not a %T", src, dst)
	}
	_, err := decodeInto(dst, src)
	return err
}

// decodeInto goes through JSON, whose errors name the field. Those of apimachinery's converter do not.
func decodeInto(dst, src client.Object) (unknownFields []error, err error) {
	text, err := json.Marshal(src)
	if err != nil {
		return nil, err
	}
	reflect.ValueOf(dst).Elem().SetZero()
	return k8sjson.UnmarshalStrict(text, dst, k8sjson.DisallowUnknownFields)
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
