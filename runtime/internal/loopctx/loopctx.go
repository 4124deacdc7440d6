// Package loopctx connects an applier to the loop that runs it, through contexts.
// Neither package imports the other, and a wrapper around the applier or its Source
// loses nothing.
package loopctx

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Loop is in the context with which it starts its sources.
type Loop interface {
	// Register has the loop tear down and forget through d, until the loop ends.
	Register(d Dependents)
}

// Dependents is what an applier's Source tells the loop that starts it.
type Dependents struct {
	// Finalizers ask for Teardown, and the loop removes them when that is done. The
	// first is the applier's own; the others are those of its previous field managers.
	Finalizers []string
	Teardown   func(ctx context.Context, owner client.Object) (done bool, err error)
	// Forget drops what is kept in memory for an owner that the loop no longer has.
	Forget func(owner types.NamespacedName)
}

// A Pass is in the context of a loop's calls to its handler and to Teardown.
type Pass interface {
	// Wrote tells the loop of a write to the object being reconciled, so that the
	// loop treats it as its own.
	Wrote(w Write)
	// Claim notes that this loop applies a set for the object being reconciled, and
	// says whether another loop does too. finalizer identifies the field manager.
	Claim(finalizer, set string) Claim
}

// A Write took the object with UID from one resourceVersion to the next. It was
// locked on From, so it hides no change by anyone else.
type Write struct {
	UID      types.UID
	From, To string
}

// A Claim says how a loop stands to the other loops of its manager that select the same object.
type Claim struct {
	// SharedWith names another loop that applies the same set. Each would prune the other's objects.
	SharedWith string
	// Pending says that another loop with the same field manager has yet to finish its
	// first pass over the object, so it is not known whether that loop applies the set.
	Pending bool
}

type (
	loopKey struct{}
	passKey struct{}
)

// WithLoop returns a context that carries loop.
func WithLoop(ctx context.Context, loop Loop) context.Context {
	return context.WithValue(ctx, loopKey{}, loop)
}

// LoopFrom returns the loop that ctx carries. A plain controller has none.
func LoopFrom(ctx context.Context) (Loop, bool) {
	loop, ok := ctx.Value(loopKey{}).(Loop)
	return loop, ok
}

// WithPass returns a context that carries pass.
func WithPass(ctx context.Context, pass Pass) context.Context {
	return context.WithValue(ctx, passKey{}, pass)
}

// PassFrom returns the pass that ctx carries. A plain controller has none.
func PassFrom(ctx context.Context) (Pass, bool) {
	pass, ok := ctx.Value(passKey{}).(Pass)
	return pass, ok
}
