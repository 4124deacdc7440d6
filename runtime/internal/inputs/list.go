package inputs

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A Query selects objects of one kind.
type Query struct {
	// Namespace is empty for all.
	Namespace string
	// Selector is nil for all.
	Selector labels.Selector
}

func (q Query) matches(key client.ObjectKey, objectLabels labels.Labels) bool {
	return (q.Namespace == "" || q.Namespace == key.Namespace) && q.Selector.Matches(objectLabels)
}

// List implements reconcile.List. list may be typed or unstructured.
func (in *Inputs) List(ctx context.Context, list client.ObjectList, given ...client.ListOption) error {
	kind, err := in.kindOf(list)
	if err != nil {
		return fmt.Errorf("list: %w", err)
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	pointer, err := meta.GetItemsPtr(list)
	if err != nil {
		return fmt.Errorf("list %s: %w", kind.Kind, err)
	}
	itemType := reflect.TypeOf(pointer).Elem().Elem()
	if itemType.Kind() == reflect.Pointer {
		itemType = itemType.Elem()
	}
	items, err := ListItems(ctx, in, func() runtime.Object {
		item := reflect.New(itemType).Interface().(runtime.Object)
		item.GetObjectKind().SetGroupVersionKind(kind)
		return item
	}, given)
	if err != nil {
		return err
	}
	return meta.SetList(list, items)
}

// ListItems is [Inputs.List] for a caller that wants a slice. newItem returns an empty object of the kind.
func ListItems[T runtime.Object](
	ctx context.Context, in *Inputs, newItem func() T, given []client.ListOption,
) ([]T, error) {
	kind, err := in.kindOf(newItem())
	if err != nil {
		return nil, fmt.Errorf("list: %w", err)
	}
	objects, err := in.selectAll(ctx, kind, given)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind.Kind, err)
	}
	items := make([]T, len(objects))
	for i, object := range objects {
		items[i] = newItem()
		if err := object.Into(items[i]); err != nil {
			return nil, fmt.Errorf("list %s: %s: %w", kind.Kind, nameOf(object.Key), err)
		}
	}
	return items, nil
}

func (in *Inputs) selectAll(
	ctx context.Context, kind schema.GroupVersionKind, given []client.ListOption,
) ([]*Object, error) {
	if err := in.CheckDeclared(kind.GroupKind()); err != nil {
		return nil, err
	}
	options, err := parseListOptions(given)
	if err != nil {
		return nil, terminal.Mark(err)
	}
	resource, err := in.resource(ctx, kind, options.namespace)
	if err != nil || options.selector == nil {
		return nil, err
	}
	q := Query{Selector: options.selector}
	if !options.allNamespaces {
		if q.Namespace, err = in.namespaceOf(resource, options.namespace); err != nil {
			return nil, fmt.Errorf("%w: give it client.InNamespace or reconcile.AllNamespaces", err)
		}
	}
	return in.findAll(ctx, kind, q)
}

// FindAll returns the objects that q selects, sorted by namespace and name.
func (in *Inputs) FindAll(ctx context.Context, kind schema.GroupVersionKind, q Query) ([]*Object, error) {
	objects, err := in.findAll(ctx, kind, q)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind.Kind, err)
	}
	return objects, nil
}

func (in *Inputs) findAll(ctx context.Context, kind schema.GroupVersionKind, q Query) ([]*Object, error) {
	resource, err := in.resource(ctx, kind, q.Namespace)
	if err != nil {
		return nil, err
	}
	if !resource.Namespaced {
		q.Namespace = ""
	}
	if q.Selector == nil {
		q.Selector = labels.Everything()
	}
	listed, err := in.source.list(ctx, resource, q)
	in.doubtIf(len(listed) == 0)
	if err != nil {
		return nil, err
	}
	objects := make([]*Object, 0, len(listed))
	for _, object := range listed {
		id := objectID{kind.GroupKind(), object.Key}
		earlier, seen := in.seen(id, kind)
		switch {
		case !seen:
			objects = append(objects, in.see(id, object))
		case earlier != nil:
			objects = append(objects, earlier)
		}
	}
	slices.SortFunc(objects, byKey)
	return objects, nil
}
