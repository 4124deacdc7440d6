package reconcile

import (
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/primary"
)

// Watch is source.Kind for a loop that may end before the cache does: it removes
// its event handler then, which source.Kind never does.
func Watch[T client.Object](
	c cache.Cache, obj T, events handler.TypedEventHandler[T, Request], predicates ...predicate.TypedPredicate[T],
) source.Source {
	return source.Kind(primary.Borrow(c), obj, events, predicates...)
}
