package reconcile

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

type (
	// Request names the object of a pass.
	Request = ctrlreconcile.Request
	// Result says when to run the next pass if nothing wakes the loop sooner.
	Result = ctrlreconcile.Result
)

// Options configure a loop. The zero value is ready to use.
type Options struct {
	// Controller sets workers, rate limiter, timeout and the like. Unset fields
	// take the manager's defaults. Its Reconciler must stay nil.
	Controller controller.Options

	// Dependents, usually an *apply.Applier, wake their owner and go when it goes.
	Dependents Dependents

	// PreviousFinalizers are names that the handler's finalizer had before. A live object
	// gets the current one in their place. A terminating one that has any of them is
	// finalized, and then they are removed, also if the handler no longer has a finalizer.
	PreviousFinalizers []string

	// Sources are further watches. See [Watch] for one that ends with the loop. The
	// Source of a second applier makes that work as Dependents does.
	Sources []source.Source

	// References wake an object when another one that it names changes.
	References []Reference

	// Manages, if set, picks the loop's objects. The others get no finalizer and no
	// handler call, whatever woke them, but one that already carries the finalizer
	// is still finalized. It must not change its argument.
	Manages func(client.Object) bool

	// Cluster holds the objects. It defaults to the manager's own; any other is
	// started by the caller. A loop on another cluster waits for its caches without
	// a time limit, and never stops the manager.
	Cluster cluster.Cluster

	// Optional allows the kind to be missing: the loop works while its
	// CustomResourceDefinition is there. It needs to list and watch those.
	Optional bool
}

// Dependents are the objects that a handler creates for the objects of a loop.
type Dependents interface {
	// Source wakes owners of the given kind. It is started with a context that
	// carries the loop's logger and ends with the loop.
	Source(owner schema.GroupKind) source.Source

	// FinalizerName is the finalizer that asks for Teardown. The implementation
	// adds it to an owner, and the loop removes it.
	FinalizerName() string

	// Teardown removes the dependents of an owner that is terminating or, if a delete
	// overtook the finalizer, gone. If it is not done, the Source must wake the owner
	// when there is more to do.
	Teardown(ctx context.Context, owner client.Object) (done bool, err error)
}
