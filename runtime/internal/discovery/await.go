package discovery

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// PollInterval is how often a missing kind is asked for. One that arrives by an
	// APIService or an upgrade of the cluster changes no CustomResourceDefinition.
	PollInterval = 45 * time.Second
	// RetryInterval is the pause after a question that the server did not answer.
	RetryInterval = 5 * time.Second
)

// Await calls served once, from another goroutine, when kind is served, unless ctx
// ends first. It returns as soon as it is watching and has asked for the kind once
// more, or with the reason why it cannot watch. It needs to list and watch
// CustomResourceDefinitions.
func (k *Kinds) Await(ctx context.Context, kind schema.GroupVersionKind, served func()) error {
	ctx, stop := context.WithCancel(ctx)
	changed, err := k.Changes(ctx, kind.Group)
	if err != nil {
		stop()
		return err
	}
	resource, err := k.Resource(ctx, kind)
	go func() {
		defer stop()
		for ; resource == nil; resource, err = k.Resource(ctx, kind) {
			pause := PollInterval
			if err != nil {
				log.FromContext(ctx).V(1).Info("Could not ask for a missing kind", "error", err)
				pause = RetryInterval
			}
			select {
			case <-changed:
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
		}
		if ctx.Err() == nil {
			served()
		}
	}()
	return nil
}
