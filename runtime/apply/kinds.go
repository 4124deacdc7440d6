package apply

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

func isNil(obj client.Object) bool {
	value := reflect.ValueOf(obj)
	return !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil()
}

func isTyped(obj client.Object) bool {
	_, untyped := obj.(runtime.Unstructured)
	return !untyped
}

func (a *Applier) kindOf(obj client.Object) (schema.GroupVersionKind, error) {
	if !isTyped(obj) {
		kind := obj.GetObjectKind().GroupVersionKind()
		if kind.Kind == "" || kind.Version == "" {
			return kind, fmt.Errorf("the object %q must have an apiVersion and a kind", obj.GetName())
		}
		return kind, nil
	}
	kind, err := apiutil.GVKForObject(obj, a.scheme)
	if err != nil {
		return kind, fmt.Errorf("the kind of %T %q is unknown; add its package to the manager's scheme: %w", obj, obj.GetName(), err)
	}
	return kind, nil
}

// served returns the resource of a kind that must have one.
func (a *Applier) served(ctx context.Context, kind schema.GroupVersionKind) (*object.Resource, error) {
	resource, err := a.view.Resource(ctx, kind)
	if resource == nil && err == nil {
		err = notServed(kind)
	}
	return resource, err
}

func notServed(kind schema.GroupVersionKind) error {
	return &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
}

// asGiven returns a copy of content in the Go type in which the user gave desired.
func (a *Applier) asGiven(desired *object.Desired, content *unstructured.Unstructured) (client.Object, error) {
	if !desired.Typed {
		return content.DeepCopy(), nil
	}
	blank, err := a.scheme.New(content.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	obj := blank.(client.Object) // The user gave one of this type.
	return obj, object.Convert(content, obj)
}

// definedIn looks among objects for the CustomResourceDefinition that will serve kind, and returns nil if there is none.
func (a *Applier) definedIn(objects []client.Object, kind schema.GroupVersionKind) *object.Resource {
	for _, obj := range objects {
		if isNil(obj) {
			continue
		}
		if its, _ := a.kindOf(obj); its.GroupKind() != object.Definition {
			continue
		}
		if definition, err := object.Untyped(obj); err == nil {
			if resource := object.Defines(definition, kind); resource != nil {
				return resource
			}
		}
	}
	return nil
}
