package action

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/redact"
)

// change patches or deletes an object. It returns errInputChanged if the object is not as it was read.
func (r *Runner) change(ctx context.Context, c *change) error {
	kind, err := apiutil.GVKForObject(c.object, r.Scope.Cluster.GetScheme())
	if err != nil {
		return err
	}
	uid := c.object.GetUID()
	if r.versions[uid] == "" {
		r.versions[uid] = c.object.GetResourceVersion()
	}
	// The answers are not decoded whole, since an object of the kind need not fit its Go type.
	target := &metav1.PartialObjectMetadata{}
	target.SetGroupVersionKind(kind)
	target.SetNamespace(c.object.GetNamespace())
	target.SetName(c.object.GetName())

	from := r.versions[uid]
	err = r.send(ctx, c, target)
	r.Scope.Inputs.Wrote(kind.GroupKind(), client.ObjectKeyFromObject(c.object), from, r.versions[uid])
	// The next pass reads the object from the server. If it finds the same version, the refusal had another cause.
	seemsOutdated := apierrors.IsConflict(err) || discovery.IsGone(err) || isOtherUID(err)
	if locked := (objectVersion{uid, r.versions[uid]}); seemsOutdated && r.history.refused != locked {
		r.history.refused = locked
		return errInputChanged
	}
	return redact.Error(kind.GroupKind(), err)
}

func (r *Runner) send(ctx context.Context, c *change, target *metav1.PartialObjectMetadata) error {
	writer, uid, kind := r.Scope.Cluster.GetClient(), c.object.GetUID(), target.GroupVersionKind()
	if c.deletes {
		// A Job's default is to leave its pods behind.
		return writer.Delete(ctx, target, client.Preconditions{UID: &uid, ResourceVersion: new(r.versions[uid])},
			client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	patch := func(content map[string]any, send func(client.Patch) error) error {
		if len(content) == 0 {
			return nil
		}
		data, err := c.lockedTo(r.versions[uid], content)
		if err != nil {
			return err
		}
		if err := send(client.RawPatch(c.patchType, data)); err != nil {
			return err
		}
		r.versions[uid] = target.GetResourceVersion()
		target.SetGroupVersionKind(kind)
		return nil
	}
	if err := patch(c.main, func(p client.Patch) error { return writer.Patch(ctx, target, p) }); err != nil {
		return err
	}
	return patch(c.status, func(p client.Patch) error { return writer.Status().Patch(ctx, target, p) })
}

// isOtherUID reports whether the server refused a patch because another object has the name now.
func isOtherUID(err error) bool {
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return cause.Field == "metadata.uid"
}
