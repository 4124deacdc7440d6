package target

import (
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// DryRun returns an Executor for one pass whose requests the server answers and does not store.
func (c *Cluster) DryRun() Executor {
	return &dryRunner{writer: dryWriter(c), written: map[object.ID]bool{}}
}

func dryWriter(c *Cluster) writer { return writer{cluster: c, dryRun: []string{metav1.DryRunAll}} }

// A dryRunner makes up for the server, which forgets each dry run before the next: the
// first write to an object is sent as it is, and later ones are worked out from its answer.
type dryRunner struct {
	writer writer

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

func (d *dryRunner) Create(ctx context.Context, of *discovery.Resource, body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if d.wasWritten(body) {
		return body, nil // The server would still find the one that we deleted.
	}
	created, err := d.writer.Create(ctx, of, body)
	if (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) && d.wrotePrerequisiteOf(object.IDOf(body)) {
		created, err = body, nil
	}
	return created, d.note(body, err)
}

// prerequisites names the kinds of object that admission looks up for a create.
var prerequisites = map[string][]string{
	"RoleBinding": {"Role", "ClusterRole"}, "ClusterRoleBinding": {"ClusterRole"}, "Pod": {"ServiceAccount", "PriorityClass", "RuntimeClass"},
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

func (d *dryRunner) Apply(ctx context.Context, of *discovery.Resource, live, body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if d.wasWritten(live) {
		return d.writer.cluster.Prober().DryReplace(ctx, of, fields.Predict(live, body, d.writer.cluster.manager.Name).Object)
	}
	answer, err := d.writer.Apply(ctx, of, live, body)
	return answer, d.note(live, err)
}

func (d *dryRunner) Delegate(ctx context.Context, of *discovery.Resource, live, body *unstructured.Unstructured, _ func() (bool, error)) (*unstructured.Unstructured, error) {
	answer, err := d.Apply(ctx, of, live, body)
	if apierrors.IsInvalid(err) {
		return live, nil // The Updater may well manage what an apply cannot.
	}
	return answer, err
}

func (d *dryRunner) Patch(ctx context.Context, of *discovery.Resource, live *unstructured.Unstructured, patch ownership.Patch) (*unstructured.Unstructured, error) {
	if !d.wasWritten(live) {
		answer, err := d.writer.Patch(ctx, of, live, patch)
		return answer, d.note(live, err)
	}
	patched := live.DeepCopy()
	patch.ApplyTo(patched)
	return patched, nil
}

func (d *dryRunner) Delete(ctx context.Context, of *discovery.Resource, live *unstructured.Unstructured, propagation metav1.DeletionPropagation) (*unstructured.Unstructured, error) {
	if live.GetResourceVersion() == "" { // Only a dry run has created it.
		return nil, nil
	}
	left, err := d.writer.Delete(ctx, of, live, propagation)
	return left, d.note(live, err)
}
