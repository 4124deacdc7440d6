package write

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// NeedsRecreating asks the server, in dry runs, whether refusal means that live can
// never become desired, and that desired could be created in its place. It returns
// nil if so. Otherwise it returns the error that best explains why the update failed.
func (w *Writer) NeedsRecreating(ctx context.Context, desired *object.Desired, live *unstructured.Unstructured, refusal error) error {
	dry, resource := w.DryRun(), desired.Resource
	body, _ := plan.Replacement(desired, live, w.manager.Name)

	// If an Update passes, the apply failed over somebody else's field.
	whole := body.DeepCopy()
	if err := merge.ForUpdate(live, whole); err != nil {
		return err
	}
	_, err := dry.client(resource, live).Update(ctx, whole, metav1.UpdateOptions{DryRun: dry.dryRun, FieldManager: w.manager.Name})
	if err = Redact(resource, "update", err); !plan.Recurs(refusal, err) {
		return inconclusive(refusal, err)
	}
	// If no write at all passes, the fault is not in what we changed.
	if _, err := dry.merge(ctx, resource, live, mergePatch{}); err != nil {
		return inconclusive(refusal, err)
	}
	// The name is checked last, so AlreadyExists means that all else is in order.
	_, err = dry.client(resource, live).Create(ctx, body, metav1.CreateOptions{DryRun: dry.dryRun, FieldManager: w.manager.Name})
	if !apierrors.IsAlreadyExists(err) {
		return inconclusive(refusal, Redact(resource, "create", err))
	}
	return nil
}

// inconclusive puts probe's error in the chain, since whether to try again depends on it.
func inconclusive(refusal, probe error) error {
	if probe == nil || probe.Error() == refusal.Error() {
		return refusal
	}
	return fmt.Errorf("%v; it is not recreated, because a dry run failed: %w", refusal, probe) //nolint:errorlint // See above.
}
