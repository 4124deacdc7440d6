package target

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Rollouts returns the values of the rollout label on all the objects that are watched. It sends no request.
func (c *Cluster) Rollouts() sets.Set[string] {
	owners := sets.New[string]()
	for _, store := range c.watches.all() {
		store.mu.RLock()
		for _, obj := range store.rolling {
			owners.Insert(obj.Rollout())
		}
		store.mu.RUnlock()
	}
	return owners
}

// UnwatchedRollouts returns the values of the rollout label on those objects of a resource
// that [Cluster.Rollouts] does not know yet, and starts to watch them.
func (c *Cluster) UnwatchedRollouts(ctx context.Context, of *discovery.Resource) (owners []string, err error) {
	for _, namespace := range c.watches.namespacesOf(of) {
		in := scope{*of, namespace}
		_, known, err := c.stored(ctx, in, "")
		var objects []*Snapshot
		if !known && err == nil {
			objects, err = c.listWatcher(in, selectorOf(c.manager)+","+wellknown.RolloutLabel).all(ctx)
		}
		switch {
		case err == nil:
			c.watches.watch(in)
		case !apierrors.IsForbidden(err) || namespace == metav1.NamespaceAll:
			return nil, err
		}
		for _, obj := range objects {
			owners = append(owners, obj.Rollout())
		}
	}
	return owners, nil
}
