package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/conflict"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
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

	// stored, if set, is called once the server has stored the patch.
	stored func()
}

// ensureFinalizer gives a live object the handler's finalizer, in place of any previous ones.
func (p *objectPass[T]) ensureFinalizer(ctx context.Context) error {
	f := p.loop.finalizers
	if f.current == "" && len(f.previous) == 0 {
		return nil
	}
	doing := "adding finalizer " + f.current
	if f.current == "" {
		doing = "removing previous finalizers"
	}
	return p.write(ctx, doing, func() (*patch, error) {
		if terminating(p.stored) || !p.loop.manages(p.stored) {
			return nil, nil
		}
		names := slices.Clone(p.stored.GetFinalizers())
		if f.current != "" && !slices.Contains(names, f.current) {
			names = append(names, f.current)
		}
		// The handler's own finalizer never waits, since an object could be deleted without it.
		const hasPrevious = true
		if !slices.ContainsFunc(names, f.isPrevious) || p.mustWait(ctx, &p.loop.finalizerBackoff, hasPrevious) {
			return p.finalizersPatch(names), nil
		}
		change := p.finalizersPatch(slices.DeleteFunc(names, f.isPrevious))
		change.stored = func() { p.loop.finalizerBackoff.record(p.stored, hasPrevious, !hasPrevious, time.Now()) }
		return change, nil
	})
}

func (p *objectPass[T]) removeFinalizers(ctx context.Context, unwanted func(name string) bool) error {
	i := slices.IndexFunc(p.stored.GetFinalizers(), unwanted)
	if i < 0 {
		return nil
	}
	doing := "removing finalizer " + p.stored.GetFinalizers()[i]
	// A write by the applier may have changed the list.
	if p.version() != p.stored.GetResourceVersion() {
		if err := p.refresh(ctx); err != nil {
			return err
		}
	}
	return p.write(ctx, doing, func() (*patch, error) {
		return p.finalizersPatch(slices.DeleteFunc(slices.Clone(p.stored.GetFinalizers()), unwanted)), nil
	})
}

// finalizersPatch returns nil if the object has just those finalizers.
func (p *objectPass[T]) finalizersPatch(names []string) *patch {
	if slices.Equal(names, p.stored.GetFinalizers()) {
		return nil
	}
	var change patch
	change.Metadata.Finalizers = &names
	return &change
}

// saveStatus stores what the handler changed in the status of edited, its copy of the stored object.
func (p *objectPass[T]) saveStatus(ctx context.Context, edited T) error {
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
		if p.mustWait(ctx, &p.loop.statusBackoff, current) {
			p.warnOfContestedStatus()
			return nil, nil
		}
		return p.statusPatch(current, merged)
	})
}

// statusPatch returns the patch from one status to another. The backoff notes every such
// write, or else it would take the loop's own for another writer's.
func (p *objectPass[T]) statusPatch(current, next any) (*patch, error) {
	body, err := json.Marshal(status.Patch(current, next))
	return &patch{Status: body, stored: func() {
		// The answer counts, and not what was sent, so that defaults are not taken for another writer.
		if answer, err := status.Of(p.stored); err == nil {
			p.loop.statusBackoff.record(p.stored, current, answer, time.Now())
		}
	}}, err
}

// mustWait reports whether b holds a write back. If so, another pass follows when it no longer does.
func (p *objectPass[T]) mustWait(ctx context.Context, b *backoff, current any) bool {
	delay := b.remaining(p.stored, current, time.Now())
	if delay == 0 {
		return false
	}
	log.FromContext(ctx).Info("Another writer keeps undoing a write to the object; backing off",
		"delay", delay.Round(time.Millisecond).String())
	p.loop.wakeAfter(p.req.NamespacedName, delay)
	return true
}

// warnOfContestedStatus records an Event, whose repeats the recorder folds into a series.
func (p *objectPass[T]) warnOfContestedStatus() {
	apiVersion, kind := p.loop.kind.ToAPIVersionAndKind()
	regarding := &corev1.ObjectReference{
		APIVersion: apiVersion, Kind: kind, Namespace: p.req.Namespace, Name: p.req.Name, UID: p.stored.GetUID(),
	}
	recorder := p.loop.Cluster.GetEventRecorder("reconciler-gen")
	recorder.Eventf(regarding, nil, corev1.EventTypeWarning, "StatusContested", "WriteStatus",
		"Another writer keeps undoing the status. If two operators serve this object, give each its own "+
			"fields and its own condition, which a declared controller takes from operator.Options.Condition.")
}

// write sends the patch that plan makes for the stored object, unless that is nil.
// After a conflict it reads the object and plans again.
func (p *objectPass[T]) write(ctx context.Context, doing string, plan func() (*patch, error)) error {
	var change *patch
	var refusal error
	err := conflict.Retry(writeAttempts, func() (err error) {
		if change, err = plan(); change == nil || err != nil {
			return err
		}
		refusal = p.send(ctx, change)
		return refusal
	}, apierrors.IsConflict, func() error { return p.refresh(ctx) })
	switch {
	case err == nil || !errors.Is(err, refusal):
		return err
	case apierrors.IsConflict(err):
		return RetryAfter(contendedPause)
	case apierrors.IsNotFound(err):
		if err := p.refresh(ctx); err != nil {
			return err
		}
		if change.Status != nil {
			return fmt.Errorf("%s: %s has no status subresource: enable it in the CustomResourceDefinition: %w",
				doing, p.loop.kind.Kind, err)
		}
	}
	return fmt.Errorf("%s: %w", doing, redact.Error(p.loop.kind.GroupKind(), err))
}

func (p *objectPass[T]) send(ctx context.Context, change *patch) error {
	from := p.version()
	change.Metadata.ResourceVersion = from
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	answer := p.loop.newObject()
	answer.SetNamespace(p.req.Namespace)
	answer.SetName(p.req.Name)
	var probe dryrun.Probe
	if raw := client.RawPatch(types.MergePatchType, body); change.Status != nil {
		err = p.loop.Cluster.GetClient().Status().Patch(ctx, answer, raw, &probe)
	} else {
		err = p.loop.Cluster.GetClient().Patch(ctx, answer, raw, &probe)
	}
	if err != nil {
		return err
	}
	p.stored = answer
	if probe.DryRun() {
		return nil
	}
	// The patch that removes the last finalizer deletes the object, and is answered with the old version.
	if to := answer.GetResourceVersion(); to != from || change.Status == nil {
		p.loop.store.addWrite(p.req, pass.Write{UID: answer.GetUID(), From: from, To: to})
	}
	if change.stored != nil {
		change.stored()
	}
	return nil
}

// version is the resourceVersion of the stored object, advanced by the applier's writes.
func (p *objectPass[T]) version() string {
	return p.loop.store.latestVersion(p.req, p.stored.GetResourceVersion())
}
