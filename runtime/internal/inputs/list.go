package inputs

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
