package binding

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

// An Inspection is a controller as package verify needs it: taken apart, and with no recovery from panics.
type Inspection struct {
	Declaration
	Funcs
	// Condition is the type of the condition in which the controller reports.
	Condition string
	// NewApplier returns an applier like the controller's, which watches nothing.
	NewApplier func(cluster.Cluster) (*apply.Applier, error)
	// SetupIn returns the Setup of a copy of the controller that works in the given namespaces, or in all.
	SetupIn func(namespaces ...string) func(context.Context, manager.Manager) error
}
