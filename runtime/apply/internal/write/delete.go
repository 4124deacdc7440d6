package write

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// Delete deletes live, and nothing that has since changed or taken its name. It
// returns the object if that is still there, terminating, and nil if it is gone.
func (w *Writer) Delete(ctx context.Context, resource *object.Resource, live *unstructured.Unstructured, propagation metav1.DeletionPropagation) (*unstructured.Unstructured, error) {
	options, err := json.Marshal(metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: &propagation,
		DryRun:            w.dryRun,
	})
	if err != nil {
		return nil, err
	}
	// The dynamic client would drop the answer, which alone says whether the object is gone.
	result := w.server.REST.Delete().AbsPath(object.APIPath(resource.GroupVersion())).NamespaceIfScoped(live.GetNamespace(), resource.Namespaced).
		Resource(resource.Resource).Name(live.GetName()).
		SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(options).Do(ctx)

	answer := &unstructured.Unstructured{}
	if err = result.Error(); err == nil {
		data, _ := result.Raw()
		err = answer.UnmarshalJSON(data)
	}
	switch {
	case err != nil && (!apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err)):
		return nil, Redact(resource, "delete", err)
	case object.Terminating(answer):
		w.observer.Saw(resource, answer)
		return answer, nil
	}
	w.observer.Lost(resource, live)
	return nil, nil
}
