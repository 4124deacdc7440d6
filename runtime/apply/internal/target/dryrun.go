package target

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// DryRun returns an Executor for one pass whose requests the server answers and does not store.
func (c *Cluster) DryRun() Executor {
	return &dryRunner{writer: dryWriter(c), written: map[object.ID]bool{}}
}

// DryRunAhead is [Cluster.DryRun] for a pass that looks past waits: an object that it deletes is gone at once.
func (c *Cluster) DryRunAhead() Executor {
	return &dryRunner{writer: dryWriter(c), written: map[object.ID]bool{}, skipsFinalizers: true}
}

func dryWriter(c *Cluster) writer { return writer{cluster: c, dryRun: []string{metav1.DryRunAll}} }

// A dryRunner makes up for the server, which forgets each dry run before the next: the
// first write to an object is sent as it is, and later ones are worked out from its answer.
type dryRunner struct {
	writer          writer
	skipsFinalizers bool

	mu      sync.Mutex
	written map[object.ID]bool
}

// wasWritten reports whether the pass has pretended to change obj.
func (d *dryRunner) wasWritten(obj *unstructured.Unstructured) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.written[object.IDOf(obj)]
}

func (d *dryRunner) note(obj *unstructured.Unstructured, err error) error {
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.written[object.IDOf(obj)] = true
	}
	return err
}

func (d *dryRunner) Create(
	ctx context.Context, of *discovery.Resource, body *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if d.wasWritten(body) {
		return d.successor(ctx, of, body), nil
	}
	created, err := d.writer.Create(ctx, of, body)
	if (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) && d.wrotePrerequisiteOf(object.IDOf(body)) {
		created, err = withNewUID(body), nil
	}
	return created, d.note(body, err)
}

// successor stands in for the create of an object whose predecessor the server would still find.
// A workload gets its defaults from a dry run under another name, so that they do not show as changes.
func (d *dryRunner) successor(
	ctx context.Context, of *discovery.Resource, body *unstructured.Unstructured,
) *unstructured.Unstructured {
	created := withNewUID(body)
	if !decide.IsPaced(of.GroupKind()) {
		return created
	}
	renamed := body.DeepCopy()
	renamed.SetName("")
	renamed.SetGenerateName(body.GetName())
	// The create has been checked under its real name, so a failure here is about the other name, or about quota.
	if defaulted, err := d.writer.cluster.Prober().DryCreate(ctx, of, renamed); err == nil {
		created.Object["spec"] = defaulted.Object["spec"]
	}
	return created
}

func withNewUID(body *unstructured.Unstructured) *unstructured.Unstructured {
	created := body.DeepCopy()
	created.SetUID(uuid.NewUUID())
	return created
}

// prerequisites names the kinds of object that admission looks up for a create.
var prerequisites = map[string][]string{
	"RoleBinding":        {"Role", "ClusterRole"},
	"ClusterRoleBinding": {"ClusterRole"},
	"Pod":                {"ServiceAccount", "PriorityClass", "RuntimeClass"},
}

// wrotePrerequisiteOf reports whether the real pass would by now have written something that the create of id needs.
func (d *dryRunner) wrotePrerequisiteOf(id object.ID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.written[object.ID{Kind: object.Namespace.Kind, Name: id.Namespace}] {
		return true
	}
	for other := range d.written {
		if slices.Contains(prerequisites[id.Kind], other.Kind) {
			return true
		}
	}
	return false
}

func (d *dryRunner) Apply(
	ctx context.Context, of *discovery.Resource, live, body *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if d.wasWritten(live) {
		predicted := fields.Predict(live, body, d.writer.cluster.manager.Name)
		return d.writer.cluster.Prober().DryReplace(ctx, of, predicted.Object)
	}
	answer, err := d.writer.Apply(ctx, of, live, body)
	return answer, d.note(live, err)
}

func (d *dryRunner) Delegate(
	ctx context.Context, of *discovery.Resource, live, body *unstructured.Unstructured, _ func() (bool, error),
) (*unstructured.Unstructured, error) {
	answer, err := d.Apply(ctx, of, live, body)
	if apierrors.IsInvalid(err) {
		return live, nil // The Updater may well manage what an apply cannot.
	}
	return answer, err
}

func (d *dryRunner) Patch(
	ctx context.Context, of *discovery.Resource, live *unstructured.Unstructured, patch ownership.Patch,
) (*unstructured.Unstructured, error) {
	if !d.wasWritten(live) {
		answer, err := d.writer.Patch(ctx, of, live, patch)
		return answer, d.note(live, err)
	}
	patched := live.DeepCopy()
	patch.ApplyTo(patched)
	return patched, nil
}

func (d *dryRunner) Delete(
	ctx context.Context, of *discovery.Resource, live *unstructured.Unstructured,
	propagation metav1.DeletionPropagation,
) (*unstructured.Unstructured, error) {
	if live.GetResourceVersion() == "" { // Only a dry run has created it.
		return nil, nil
	}
	left, err := d.writer.Delete(ctx, of, live, propagation)
	if d.skipsFinalizers {
		left = nil
	}
	return left, d.note(live, err)
}
