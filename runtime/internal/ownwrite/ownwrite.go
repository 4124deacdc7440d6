// Package ownwrite lets code that runs inside a pass tell the loop about a write
// to the object being reconciled, so that the loop treats it as its own.
package ownwrite

import (
	"context"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/loopctx"
)

// A Write took an object from one resourceVersion to the next.
type Write = loopctx.Write

// Report passes write to the pass of ctx, if it has one.
func Report(ctx context.Context, write Write) {
	if pass, ok := loopctx.PassFrom(ctx); ok {
		pass.Wrote(write)
	}
}
