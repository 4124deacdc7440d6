// Package write sends the applier's writes. Each is locked to the state that it
// was decided on, so a stale view gives a Conflict and never a wrong write.
package write

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/server"
)

// An Observer is told of the server's answers.
type Observer interface {
	Saw(resource *object.Resource, obj *unstructured.Unstructured)
	Lost(resource *object.Resource, was *unstructured.Unstructured)
}

// A Writer writes as one manager.
type Writer struct {
	manager  member.Manager
	previous []string
	observer Observer
	dryRun   []string
	server   server.Clients
}

// New returns a Writer that takes over the fields of the previous managers.
func New(clients server.Clients, manager member.Manager, previous []string, observer Observer) *Writer {
	return &Writer{server: clients, manager: manager, previous: previous, observer: observer}
}

// DryRun returns a Writer whose requests the server answers and does not store.
func (w *Writer) DryRun() *Writer {
	dry := *w
	dry.dryRun, dry.observer = []string{metav1.DryRunAll}, nobody{}
	return &dry
}

type nobody struct{}

func (nobody) Saw(*object.Resource, *unstructured.Unstructured)  {}
func (nobody) Lost(*object.Resource, *unstructured.Unstructured) {}

// Dry reports whether w is a dry run.
func (w *Writer) Dry() bool { return w.dryRun != nil }

func (w *Writer) client(resource *object.Resource, obj metav1.Object) dynamic.ResourceInterface {
	return w.server.Dynamic.Resource(resource.GroupVersionResource).Namespace(obj.GetNamespace())
}

func (w *Writer) apply(ctx context.Context, resource *object.Resource, body *unstructured.Unstructured, manager string) (*unstructured.Unstructured, error) {
	options := metav1.PatchOptions{FieldManager: manager, Force: new(true), FieldValidation: metav1.FieldValidationStrict}
	return w.patch(ctx, resource, body, types.ApplyYAMLPatchType, body.Object, options)
}

// merge sends a merge patch of the given fields, locked to live.
func (w *Writer) merge(ctx context.Context, resource *object.Resource, live *unstructured.Unstructured, patch mergePatch) (*unstructured.Unstructured, error) {
	return w.patch(ctx, resource, live, types.MergePatchType, patch.lockedTo(live), metav1.PatchOptions{FieldManager: w.manager.Name})
}

func (w *Writer) patch(ctx context.Context, resource *object.Resource, target metav1.Object, kind types.PatchType, body any, options metav1.PatchOptions) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	options.DryRun = w.dryRun
	answer, err := w.client(resource, target).Patch(ctx, target.GetName(), kind, data, options)
	if err != nil {
		return nil, Redact(resource, "patch", err)
	}
	w.observer.Saw(resource, answer)
	return answer, nil
}

type mergePatch struct {
	Metadata lockedEdit     `json:"metadata"`
	Spec     map[string]any `json:"spec,omitempty"`
}

type lockedEdit struct {
	member.Edit
	ResourceVersion string `json:"resourceVersion"`
}

func edit(e member.Edit) mergePatch { return mergePatch{Metadata: lockedEdit{Edit: e}} }

func (p mergePatch) lockedTo(live metav1.Object) mergePatch {
	p.Metadata.ResourceVersion = live.GetResourceVersion()
	return p
}

// Edit changes the metadata of live. It sends nothing for an empty edit.
func (w *Writer) Edit(ctx context.Context, resource *object.Resource, live *unstructured.Unstructured, e member.Edit) (*unstructured.Unstructured, error) {
	if e.Empty() {
		return live, nil
	}
	return w.merge(ctx, resource, live, edit(e))
}

// SetSpec sets fields of the spec of live.
func (w *Writer) SetSpec(ctx context.Context, resource *object.Resource, live *unstructured.Unstructured, fields map[string]any) (*unstructured.Unstructured, error) {
	return w.merge(ctx, resource, live, mergePatch{Spec: fields})
}

// EditOwner changes the metadata of an owner.
func (w *Writer) EditOwner(ctx context.Context, resource *object.Resource, owner metav1.Object, e member.Edit) (*metav1.PartialObjectMetadata, error) {
	data, err := json.Marshal(edit(e).lockedTo(owner))
	if err != nil {
		return nil, err
	}
	answer, err := w.server.Metadata.Resource(resource.GroupVersionResource).Namespace(owner.GetNamespace()).
		Patch(ctx, owner.GetName(), types.MergePatchType, data, metav1.PatchOptions{FieldManager: w.manager.Clerk(), DryRun: w.dryRun})
	return answer, Redact(resource, "patch", err)
}
