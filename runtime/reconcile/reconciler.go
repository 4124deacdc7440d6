package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/loopctx"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/ownwrite"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/tracked"
)

// cachePatience is how long a pass waits for the watch to show the loop's last
// write before it spends a request on the object.
const cachePatience = time.Second

// A reconciler is one run of a Loop.
type reconciler[T client.Object] struct {
	Options
	handler    Handler[T]
	kind       schema.GroupVersionKind
	newObject  func() T
	view       *view[T]
	references []reference[T]
	tracker    *tracked.Tracker
	// remembering is the source of the Dependents, if that is a forgetter.
	remembering forgetter
}

// Reconcile runs one pass.
func (r *reconciler[T]) Reconcile(ctx context.Context, req Request) (Result, error) {
	defer r.view.begin(req)()
	result, err := r.dispatch(ctx, req)
	if delay, ok := retryDelay(err); ok {
		return Result{RequeueAfter: delay}, nil
	}
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, errGone), errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return Result{}, nil
	default:
		return Result{Priority: result.Priority}, terminal.ForController(err)
	}
}

func (r *reconciler[T]) dispatch(ctx context.Context, req Request) (Result, error) {
	seen := r.view.look(ctx, req, cachePatience)
	p := &pass[T]{reconciler: r, req: req, stored: seen.object, reads: tracked.Reads{Tracker: r.tracker, Owner: req.NamespacedName}}
	defer p.reads.End(seen.present)
	ctx = loopctx.WithPass(ctx, p)
	if !seen.present {
		return Result{}, r.seeOff(ctx, req, seen.departed)
	}
	if seen.departed != nil { // The name is in use again.
		r.view.settle(req, seen.departed)
	}

	if seen.stale {
		if err := p.refresh(ctx); err != nil {
			return Result{}, err
		}
		if p.stored.GetResourceVersion() == seen.object.GetResourceVersion() {
			r.view.caughtUp(req)
		}
	}
	return p.run(ownwrite.Listen(ctx, func(write ownwrite.Write) {
		if write.UID == seen.object.GetUID() && write.From != write.To {
			r.view.wrote(req, write)
		}
	}))
}

func (r *reconciler[T]) copyOf(stored T) T {
	obj := stored.DeepCopyObject().(T)
	obj.GetObjectKind().SetGroupVersionKind(r.kind)
	return obj
}

// read gets an object from the API server.
func (r *reconciler[T]) read(ctx context.Context, req Request) (T, error) {
	obj := r.newObject()
	err := r.Cluster.GetAPIReader().Get(ctx, req.NamespacedName, obj)
	if apierrors.IsNotFound(err) {
		return obj, errGone
	}
	if err != nil {
		return obj, fmt.Errorf("reading the %s: %w", r.kind.Kind, err)
	}
	return obj, nil
}

// Wrote implements loopctx.Pass.
func (p *pass[T]) Wrote(write loopctx.Write) {
	if write.From != write.To {
		p.view.wrote(p.req, ownwrite.Write(write))
	}
}

// Claim implements loopctx.Pass.
func (p *pass[T]) Claim(_, _ string) loopctx.Claim { return loopctx.Claim{} }
