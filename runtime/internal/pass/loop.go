package pass

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// A Loop is what an applier may tell, and ask of, the loop that runs the pass.
type Loop interface {
	// Wrote tells the loop of a write to the owner, so that the loop treats the write as its own.
	Wrote(w Write)
	// Applies notes that this loop applies a set for the owner, and says whether another
	// loop does too. finalizer identifies the field manager.
	Applies(finalizer, set string) Sharing
	// Commit stores the status of owner, which is the handler's copy, and has the server confirm that
	// the owner is as the handler got it. owner then has the status that the server has. The error
	// is [ErrOutdated] if the owner has changed or gone, and then another pass follows.
	Commit(ctx context.Context, owner client.Object) error
}

// ErrOutdated says that what was derived from the owner no longer holds.
var ErrOutdated = errors.New("the owner has changed since it was read")

// A Write took the object with UID from one resourceVersion to the next. It was
// locked on From, so it hides no change by anyone else.
type Write struct {
	UID      types.UID
	From, To string
}

// Sharing says whether other loops of the manager apply the same set for the same owner.
type Sharing struct {
	// SharedWith names another loop that applies the set. Each would prune the other's objects.
	SharedWith string
	// Pending says that another loop with the same field manager has yet to finish its
	// first pass over the owner, so it is not known whether that loop applies the set.
	Pending bool
}

// A Registry takes the appliers whose sources a loop starts.
type Registry interface {
	// Register has the loop use the applier until the loop ends.
	Register(Applier)
}

// An Applier is what a loop needs of an applier.
type Applier struct {
	// Finalizers ask for Teardown, and the loop removes them when that is done. The
	// first is the applier's own; the others belong to its previous field managers.
	Finalizers []string
	Teardown   func(ctx context.Context, owner client.Object) (done bool, err error)
	// Reconciled is called when the handler has returned for an owner, and in each pass over a terminating owner.
	Reconciled func(ctx context.Context, owner client.Object)
	// Forget drops what is kept in memory for an owner that the loop no longer has.
	Forget func(owner types.NamespacedName)
	// Dependents returns the applier's view of an owner's dependents. It is nil if they are in another cluster.
	Dependents func(owner client.Object) inputs.Dependents
}

// A Reader is a declared controller, in its role as a loop's Dependents.
type Reader interface {
	// InputsStarted is given the source of the loop's inputs, before any pass.
	InputsStarted(watcher *inputs.Watcher)
}

// A Declaration is what a declared controller knows in advance, and tells its applier.
type Declaration struct {
	// Owns are all the kinds that the applier will be given. Their watches start with its Source,
	// and their leftover objects are found even if an owner's record is gone.
	Owns []schema.GroupVersionKind
	// RendersDeleteHooks says that Options.DeleteHooks returns what Apply is given, so a
	// set that has no delete hook need not hold its owner.
	RendersDeleteHooks bool
	// External is nil unless the controller may keep resources outside the cluster.
	External External
	// DeletesPods says that the controller itself deletes pods, so that a new template restarts an OnDelete workload.
	DeletesPods bool
	// RolloutGroup is nil for an applier that shares its places among the paced rollouts with no other.
	RolloutGroup *RolloutGroup
	// PlansOnly is for an applier that only plans, with no Source. It lists each kind
	// once, and answers every later call from that list.
	PlansOnly bool
}

// A RolloutGroup stands for the appliers that share their places among the paced rollouts. They have one
// cluster, field manager and limit, and all are made before any is used.
type RolloutGroup struct {
	// State belongs to the appliers, and has a type that is internal to them.
	State any
}

// External is how an applier holds an owner for its resources outside the cluster. Those go after
// the owner's PreDelete hooks have run, and before its dependents go.
type External interface {
	// HasResources must send no request.
	HasResources(owner client.Object) bool
	// Remove deletes the resources of a terminating owner. If it is not done, it sees to another pass.
	Remove(ctx context.Context, owner client.Object) (done bool, err error)
	// Leave gives them up instead.
	Leave(ctx context.Context, owner client.Object)
}
