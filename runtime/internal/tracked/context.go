package tracked

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/loopctx"
)

// A Reader is what answers reconcile.Read.
type Reader interface {
	Read(ctx context.Context, key client.ObjectKey, obj client.Object) error
}

type readerKey struct{}

// WithReader returns a context in which r answers, for code that renders outside a loop.
func WithReader(ctx context.Context, r Reader) context.Context {
	return context.WithValue(ctx, readerKey{}, r)
}

// ReaderFrom returns the reader that ctx was given, or else that of the pass which ctx belongs to.
func ReaderFrom(ctx context.Context) (Reader, bool) {
	if r, ok := ctx.Value(readerKey{}).(Reader); ok {
		return r, true
	}
	return readsFrom(ctx)
}

type sharingKey struct{}

// WithoutCopies returns a context in which a read may share memory with the cache. The caller must not change what it reads.
func WithoutCopies(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharingKey{}, true)
}

// Written tells the loop of ctx, if there is one, that an object may have been created,
// changed or deleted. Its next read then shows that, even if the watch does not yet.
func Written(ctx context.Context, kind schema.GroupKind, key client.ObjectKey) {
	if reads, ok := readsFrom(ctx); ok {
		reads.Tracker.written(kind, key)
	}
}

// A Pass is a loopctx.Pass whose reads are tracked.
type Pass interface {
	loopctx.Pass
	Reads() *Reads
}

func readsFrom(ctx context.Context) (*Reads, bool) {
	inContext, _ := loopctx.PassFrom(ctx)
	if pass, ok := inContext.(Pass); ok {
		return pass.Reads(), true
	}
	return nil, false
}
