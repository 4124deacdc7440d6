package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/ownwrite"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/redact"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/status"
)

const (
	// A write that meets this many conflicts in a row gives way for contendedPause.
	writeAttempts  = 10
	contendedPause = 100 * time.Millisecond
	// statusGrace is the time left to store the status of a pass that ran out of time.
	statusGrace = 5 * time.Second
)

// A patch is a JSON merge patch, locked on the resourceVersion in its metadata.
// It names only what it changes: sending the object would rewrite the user's
// spelling of values, and drop the fields that the Go type lacks.
type patch struct {
	Metadata struct {
		ResourceVersion string    `json:"resourceVersion"`
		Finalizers      *[]string `json:"finalizers,omitempty"`
	} `json:"metadata"`
	Status json.RawMessage `json:"status,omitempty"`
}

func (p *pass[T]) addFinalizer(ctx context.Context) error {
	name := p.handler.FinalizerName
	return p.editFinalizers(ctx, "adding finalizer "+name, func(finalizers []string) []string {
		if !p.needsFinalizer() {
			return finalizers
		}
		return append(finalizers, name)
	})
}

func (p *pass[T]) removeFinalizer(ctx context.Context, name string) error {
	return p.editFinalizers(ctx, "removing finalizer "+name, func(finalizers []string) []string {
		return slices.DeleteFunc(finalizers, func(f string) bool { return f == name })
	})
}

func (p *pass[T]) editFinalizers(ctx context.Context, doing string, edit func([]string) []string) error {
	// A write by the applier may have changed the list.
	if p.version() != p.stored.GetResourceVersion() {
		if err := p.refresh(ctx); err != nil {
			return err
		}
	}
	return p.write(ctx, doing, func() (*patch, error) {
		finalizers := edit(slices.Clone(p.stored.GetFinalizers()))
		if slices.Equal(finalizers, p.stored.GetFinalizers()) {
			return nil, nil
		}
		var change patch
		change.Metadata.Finalizers = &finalizers
		return &change, nil
	})
}

// saveStatus stores what the handler changed in the status of edited, its copy of the stored object.
func (p *pass[T]) saveStatus(ctx context.Context, edited T) error {
	if status.Same(p.stored, edited) {
		return nil
	}
	before, err := status.Of(p.stored)
	if err != nil {
		return err
	}
	after, err := status.Of(edited)
	if err != nil {
		return err
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), statusGrace)
		defer cancel()
	}
	return p.write(ctx, "writing status", func() (*patch, error) {
		current, err := status.Of(p.stored)
		if err != nil {
			return nil, err
		}
		merged := status.Merge(before, after, current)
		if reflect.DeepEqual(merged, current) {
			return nil, nil
		}
		body, err := json.Marshal(status.Patch(current, merged))
		return &patch{Status: body}, err
	})
}

// write sends the patch that plan makes for the stored object, unless that is nil.
// After a conflict it reads the object and plans again.
func (p *pass[T]) write(ctx context.Context, doing string, plan func() (*patch, error)) error {
	for range writeAttempts {
		change, err := plan()
		if change == nil || err != nil {
			return err
		}
		err = p.send(ctx, change)
		if err == nil {
			return nil
		}
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			if err := p.refresh(ctx); err != nil {
				return err
			}
		}
		if apierrors.IsNotFound(err) && change.Status != nil {
			return fmt.Errorf("%s: %s has no status subresource: enable it in the CustomResourceDefinition: %w", doing, p.kind.Kind, err)
		}
		if !apierrors.IsConflict(err) {
			return fmt.Errorf("%s: %w", doing, redact.Error(p.kind.GroupKind(), err))
		}
	}
	return RetryAfter(contendedPause)
}

func (p *pass[T]) send(ctx context.Context, change *patch) error {
	from := p.version()
	change.Metadata.ResourceVersion = from
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	answer := p.newObject()
	answer.SetNamespace(p.req.Namespace)
	answer.SetName(p.req.Name)
	if raw := client.RawPatch(types.MergePatchType, body); change.Status != nil {
		err = p.Cluster.GetClient().Status().Patch(ctx, answer, raw)
	} else {
		err = p.Cluster.GetClient().Patch(ctx, answer, raw)
	}
	if err != nil {
		return err
	}
	// The patch that removes the last finalizer deletes the object, and is answered with the old version.
	if to := answer.GetResourceVersion(); to != from || change.Status == nil {
		p.view.wrote(p.req, ownwrite.Write{UID: answer.GetUID(), From: from, To: to})
	}
	p.stored = answer
	return nil
}

// version is the resourceVersion of the stored object, advanced by the applier's writes.
func (p *pass[T]) version() string {
	return p.view.latest(p.req, p.stored.GetResourceVersion())
}
