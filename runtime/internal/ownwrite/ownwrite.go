// Package ownwrite lets code that runs inside a pass tell the loop about a write
// to the object being reconciled, so that the loop treats it as its own.
package ownwrite

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
)

// A Write took the object with UID from one resourceVersion to the next. It was
// locked on From, so it hides no change by anyone else.
type Write struct {
	UID      types.UID
	From, To string
}

type listenerKey struct{}

// Listen returns a context whose reports go to listener.
func Listen(ctx context.Context, listener func(Write)) context.Context {
	return context.WithValue(ctx, listenerKey{}, listener)
}

// Report passes write to the listener of ctx, if it has one.
func Report(ctx context.Context, write Write) {
	if listener, ok := ctx.Value(listenerKey{}).(func(Write)); ok {
		listener(write)
	}
}
