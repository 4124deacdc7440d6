package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
)

// HasResources implements pass.External. A controller with no actions leaves Status.External to others.
func (c *core) HasResources(owner client.Object) bool {
	return c.handler.Actions != nil && len(status.ExternalOf(owner)) > 0
}

// Remove implements pass.External. It runs the owner's Syncs with nothing wanted.
func (r *reconciler) Remove(ctx context.Context, owner client.Object) (done bool, err error) {
	p := r.begin(ctx, owner)
	defer p.end()
	outcome, err := p.act(ctx)
	if err != nil {
		return false, reportedError{err}
	}

	notes := status.ExternalOf(owner)
	stopped := outcome.Err != nil || outcome.WaitReason != "" || outcome.Outdated
	if len(notes) > 0 && stopped {
		return false, nil
	}
	// The dependents may hold the credentials. If they went while a note is stored, a restart could never finish.
	r.Leave(ctx, owner)
	err = pass.From(ctx).Loop.Commit(ctx, owner)
	if errors.Is(err, pass.ErrOutdated) {
		pass.From(ctx).Inputs.WakeAt(time.Now().Add(outdatedRetry), "an action", "its owner has changed")
		return false, nil
	}
	return err == nil, err
}

// Leave implements pass.External.
func (r *reconciler) Leave(ctx context.Context, owner client.Object) {
	p, notes := r.begin(ctx, owner), status.ExternalOf(owner)
	for _, kind := range slices.Sorted(maps.Keys(notes)) {
		message := fmt.Sprintf("%q (%s) are left as they are", notes[kind], kind)
		p.event(ctx, corev1.EventTypeWarning, reasonResourcesLeft, message)
	}
	*p.status.External() = nil
}

// reasonResourcesLeft is the reason of the Event for resources outside the cluster that no owner notes any more.
const reasonResourcesLeft = "ResourcesLeft"
