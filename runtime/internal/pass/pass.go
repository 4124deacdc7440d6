// Package pass holds the one value that the runtime passes through a context. The loop, the
// applier, a declared controller and a chart meet in it, so none needs to import or wrap another.
package pass

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// A Scope is all that one pass over one owner can reach. The commands render and plan make
// scopes too. A loop starts its sources with a Scope that has only Cluster and Registry.
type Scope struct {
	// Cluster holds the owner. It is nil if the inputs are in memory.
	Cluster cluster.Cluster
	// Inputs reads for the owner.
	Inputs *inputs.Inputs
	// Memory lasts from pass to pass. Outside a loop it remembers nothing.
	Memory Memory
	// Loop is nil outside a loop.
	Loop Loop
	// Registry is set only for a loop's sources.
	Registry Registry
}

type scopeKey struct{}

// With returns a context that carries scope.
func With(ctx context.Context, scope *Scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

// From returns the scope that ctx carries, or else the zero Scope.
func From(ctx context.Context) Scope {
	if scope, ok := ctx.Value(scopeKey{}).(*Scope); ok {
		return *scope
	}
	return Scope{}
}

// IsIn reports whether the owner of s is in cluster c. An applier or a chart that works in
// another cluster must not take the objects of s for that cluster's.
func (s Scope) IsIn(c cluster.Cluster) bool {
	return s.Cluster != nil && s.Cluster.GetConfig().Host == c.GetConfig().Host
}

// InputsFrom returns the inputs of the pass if they come from the cluster of server. Otherwise,
// as under a plain controller, it returns inputs that ask server for each read.
func (s Scope) InputsFrom(server *inputs.Server, ownerNamespace string) *inputs.Inputs {
	if s.Inputs != nil && s.IsIn(server.Cluster()) {
		return s.Inputs
	}
	return server.Inputs(ownerNamespace, nil)
}
