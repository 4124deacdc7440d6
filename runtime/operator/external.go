package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/status"
)

// HasResources implements pass.External. A controller with no actions leaves Status.External to others.
func (r *reconciler) HasResources(owner client.Object) bool {
	return r.handler.Actions != nil && len(status.ExternalOf(owner)) > 0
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
	// Only dry runs leave notes under the Kind of a Sync that has succeeded.
	remains := slices.ContainsFunc(outcome.Synced, func(kind string) bool { return len(notes[kind]) > 0 })
	if len(notes) > 0 && (stopped || remains) {
		return false, nil
	}
	r.Leave(ctx, owner)
	return true, nil
}

// Leave implements pass.External.
func (r *reconciler) Leave(ctx context.Context, owner client.Object) {
	p, notes := r.begin(ctx, owner), status.ExternalOf(owner)
	for _, kind := range slices.Sorted(maps.Keys(notes)) {
		p.event(ctx, corev1.EventTypeWarning, reasonResourcesLeft, fmt.Sprintf("%q (%s) are left as they are", notes[kind], kind))
	}
	*p.status.External() = nil
}

// reasonResourcesLeft is that of the Event for resources outside the cluster that no owner notes any more.
const reasonResourcesLeft = "ResourcesLeft"
