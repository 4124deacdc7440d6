package target

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/apiserver"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// An Executor sends writes. Each is locked to the state that it was decided on, so a stale
// read gives a Conflict and never a wrong write. Each returns the object as it is afterwards.
type Executor interface {
	// Create never writes to an object that has the name of body. It returns [ErrChanged] if there is one.
	Create(
		ctx context.Context, of *discovery.Resource, body *unstructured.Unstructured,
	) (*unstructured.Unstructured, error)
	Apply(
		ctx context.Context, of *discovery.Resource, live, body *unstructured.Unstructured,
	) (*unstructured.Unstructured, error)
	// Delegate has update do what an apply of body would. It returns nil if update declines.
	Delegate(
		ctx context.Context, of *discovery.Resource, live, body *unstructured.Unstructured, update func() (bool, error),
	) (*unstructured.Unstructured, error)
	Patch(
		ctx context.Context, of *discovery.Resource, live *unstructured.Unstructured, patch ownership.Patch,
	) (*unstructured.Unstructured, error)
	// Delete returns nil if the object is gone, and otherwise the terminating object.
	Delete(
		ctx context.Context, of *discovery.Resource, live *unstructured.Unstructured,
		propagation metav1.DeletionPropagation,
	) (*unstructured.Unstructured, error)
}

// ErrChanged says that an object is not in the state that a write was decided on.
var ErrChanged = errors.New("it keeps changing while it is being written")

// Executor returns the one that really writes.
func (c *Cluster) Executor() Executor { return writer{cluster: c} }

// A writer sends the requests of both executors.
type writer struct {
	cluster *Cluster
	dryRun  []string
}

// noSuchVersion is the largest resourceVersion.
const noSuchVersion = "9223372036854775807"

// Create applies body with a resourceVersion that no existing object has, and that the
// server ignores when an apply creates. A create request would be as safe, but no apply
// could ever remove its fields.
func (w writer) Create(
	ctx context.Context, of *discovery.Resource, body *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	locked := body.DeepCopy()
	locked.SetResourceVersion(noSuchVersion)
	created, err := w.Apply(ctx, of, nil, locked)
	if err == nil || apierrors.IsConflict(err) || refusal.TimedOut(err) {
		return created, err
	}
	// Any other answer may be about somebody else's object, or from a server that minds the resourceVersion.
	switch found, readErr := w.cluster.Fetch(ctx, of, client.ObjectKeyFromObject(body)); {
	case readErr == nil && found != nil:
		return nil, ErrChanged
	case readErr == nil && strings.Contains(err.Error(), "resourceVersion"):
		return w.Apply(ctx, of, nil, body)
	case apierrors.IsForbidden(err): // Not every server says that the apply was judged as a create.
		return nil, fmt.Errorf("create %s: %w", of.GroupResource(), err)
	}
	return nil, err
}

func (w writer) Apply(
	ctx context.Context, of *discovery.Resource, _, body *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(body.Object)
	if err != nil {
		return nil, err
	}
	// An apply refuses unknown fields in any case. Validation would have the server parse the body
	// a second time, only to find duplicate keys, which a map cannot have.
	options := metav1.PatchOptions{
		FieldManager: w.cluster.manager.Name, Force: new(true), FieldValidation: metav1.FieldValidationIgnore,
	}
	return w.send(ctx, of, body, types.ApplyYAMLPatchType, data, options)
}

func (w writer) Delegate(
	ctx context.Context, of *discovery.Resource, live, _ *unstructured.Unstructured, update func() (bool, error),
) (*unstructured.Unstructured, error) {
	w.wrote(ctx, of, live, live.GetResourceVersion()) // No read may be served from before the update.
	if handled, err := update(); err != nil || !handled {
		return nil, apiserver.Redact(of, "update", err)
	}
	updated, err := w.cluster.Fetch(ctx, of, client.ObjectKeyFromObject(live))
	if updated == nil {
		return nil, cmp.Or(err, ErrChanged)
	}
	w.wrote(ctx, of, live, updated.GetResourceVersion())
	return updated, err
}

func (w writer) Patch(
	ctx context.Context, of *discovery.Resource, live *unstructured.Unstructured, patch ownership.Patch,
) (*unstructured.Unstructured, error) {
	data, err := patch.LockedTo(live.GetResourceVersion())
	if err != nil {
		return nil, err
	}
	return w.send(ctx, of, live, types.MergePatchType, data, metav1.PatchOptions{FieldManager: patch.Manager})
}

func (w writer) send(
	ctx context.Context, of *discovery.Resource, to metav1.Object, kind types.PatchType, data []byte,
	options metav1.PatchOptions,
) (*unstructured.Unstructured, error) {
	options.DryRun = w.dryRun
	request := w.cluster.Request(http.MethodPatch, of, to.GetNamespace()).Name(to.GetName()).
		SetHeader("Content-Type", string(kind)).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	answer, err := decodeAnswer(request.Body(data).Do(ctx))
	w.wrote(ctx, of, to, cmp.Or(answer.GetResourceVersion(), to.GetResourceVersion()))
	switch {
	case err != nil:
		return nil, apiserver.Redact(of, "patch", err)
	case w.dryRun != nil:
		return answer, nil
	}
	return answer, w.cluster.note(of, answer)
}

func (w writer) Delete(
	ctx context.Context, of *discovery.Resource, live *unstructured.Unstructured,
	propagation metav1.DeletionPropagation,
) (*unstructured.Unstructured, error) {
	lock := metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}
	options, err := json.Marshal(metav1.DeleteOptions{
		Preconditions:     &lock,
		PropagationPolicy: &propagation,
		DryRun:            w.dryRun,
	})
	if err != nil {
		return nil, err
	}
	// The dynamic client would drop the answer, which alone says whether the object is gone.
	result := w.cluster.Request(http.MethodDelete, of, live.GetNamespace()).Name(live.GetName()).
		SetHeader("Content-Type", "application/json").Body(options).Do(ctx)
	answer, err := decodeAnswer(result)
	w.wrote(ctx, of, live, versionAfterDelete(live, answer, err))
	switch {
	case err != nil && !discovery.IsGone(err):
		return nil, apiserver.Redact(of, "delete", err)
	case object.Terminating(answer) && w.dryRun == nil:
		return answer, w.cluster.note(of, answer)
	case object.Terminating(answer):
		return answer, nil
	case w.dryRun == nil:
		w.cluster.watches.hide(of, client.ObjectKeyFromObject(live), live.GetResourceVersion())
	}
	return nil, nil
}

// decodeAnswer returns an empty object with an error.
func decodeAnswer(result rest.Result) (*unstructured.Unstructured, error) {
	answer := &unstructured.Unstructured{}
	data, err := jsonOf(result)
	if err == nil {
		err = convert.FromJSON(data, answer)
	}
	return answer, err
}

func versionAfterDelete(live, answer *unstructured.Unstructured, err error) string {
	switch {
	case err != nil:
		return live.GetResourceVersion()
	case object.Terminating(answer):
		return answer.GetResourceVersion()
	}
	return ""
}

// wrote keeps the pass's reads from lagging a write, even a write whose answer was lost. The write
// was locked to the resourceVersion of before, and left the object at the version after.
func (w writer) wrote(ctx context.Context, of *discovery.Resource, before metav1.Object, after string) {
	in := pass.From(ctx).Inputs
	if in == nil || w.dryRun != nil {
		return
	}
	from := before.GetResourceVersion()
	if from == noSuchVersion {
		from = ""
	}
	if after == noSuchVersion {
		after = ""
	}
	key := types.NamespacedName{Namespace: before.GetNamespace(), Name: before.GetName()}
	in.Wrote(of.GroupKind(), key, from, after)
}
