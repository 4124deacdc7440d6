// Package declared carries what a declared controller knows in advance to its applier.
package declared

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// A Cluster is given to apply.New in place of the cluster that it wraps.
type Cluster struct {
	cluster.Cluster

	// Kinds are all that the applier will be given. Their watches start with its Source,
	// and their leftover objects are found even if an owner's record is gone.
	Kinds []schema.GroupVersionKind

	// RendersDeleteHooks says that Options.DeleteHooks returns what Apply is given, so a
	// set that has no delete hook need not hold its owner.
	RendersDeleteHooks bool

	// ReadOnly is for an applier that only plans, with no Source. It lists each kind
	// once, and answers every later call from that list.
	ReadOnly bool
}
