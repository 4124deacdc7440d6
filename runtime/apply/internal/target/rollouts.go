package target

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Marked returns the watched workloads that hold a place among the paced rollouts. It sends no request.
func (c *Cluster) Marked() (marked []decide.MarkedWorkload) {
	for _, store := range c.watches.all() {
		marked = store.appendMarked(marked)
	}
	return marked
}

// UnwatchedMarks returns the marked workloads of a kind that [Cluster.Marked] does not know yet,
// and starts to watch them.
func (c *Cluster) UnwatchedMarks(ctx context.Context, kind schema.GroupVersionKind) ([]decide.MarkedWorkload, error) {
	of, err := c.Served(ctx, kind)
	if err != nil {
		return nil, err
	}
	var marked []decide.MarkedWorkload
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
			if mark, isMarked := obj.Mark(); isMarked {
				marked = append(marked, mark)
			}
		}
	}
	return marked, nil
}
