package write

import (
	"context"
	"fmt"
	"math"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Create applies body only if no object has its name. The server ignores the
// resourceVersion of an apply that creates, and no existing object has this one.
// A Create request would do the same, but no apply could ever remove its fields.
func (w *Writer) Create(ctx context.Context, resource *object.Resource, body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body = body.DeepCopy()
	body.SetResourceVersion(strconv.FormatInt(math.MaxInt64, 10))
	created, err := w.Apply(ctx, resource, body)
	if apierrors.IsForbidden(err) { // Not every server says that the apply was judged as a create.
		err = fmt.Errorf("create %s: %w", resource.GroupResource(), err)
	}
	return created, err
}

// Apply applies body as it is. Without a resourceVersion, it takes whatever object has that name.
func (w *Writer) Apply(ctx context.Context, resource *object.Resource, body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return w.apply(ctx, resource, body, w.manager.Name)
}

// Entrust makes trustee a manager of the values that live has at paths, so that
// they stay when we stop sending them.
func (w *Writer) Entrust(ctx context.Context, resource *object.Resource, live *unstructured.Unstructured, trustee string, paths ...object.Path) (*unstructured.Unstructured, error) {
	body := &unstructured.Unstructured{}
	body.SetGroupVersionKind(live.GroupVersionKind())
	body.SetNamespace(live.GetNamespace())
	body.SetName(live.GetName())
	body.SetUID(live.GetUID())
	body.SetResourceVersion(live.GetResourceVersion())
	for _, path := range paths {
		path.Copy(live.Object, body.Object)
	}
	return w.apply(ctx, resource, body, trustee)
}
