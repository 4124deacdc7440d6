package apply

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

// converge brings one object to its desired state.
func (p *pass) converge(ctx context.Context, it *item) (err error) {
	if err := p.open(it); err != nil {
		return err
	}
	if it.live != nil {
		if err := p.claim(ctx, it); err != nil {
			return err
		}
	}
	switch {
	case it.Hook != "":
		err = p.runHook(ctx, it)
	case it.live == nil:
		err = p.create(ctx, it, it.desired)
	case object.Terminating(it.live):
		it.is(Waiting, "")
		p.observe(it, it.live)
	default:
		err = p.update(ctx, it)
	}
	if err != nil && !stale(err, it) && plan.Permanent(it.ID, err) {
		return permanent{err}
	}
	return err
}

// claim returns nil if the item's live object is the set's, or may become so.
func (p *pass) claim(ctx context.Context, it *item) error {
	known := p.set.Proves(it.live) || p.memory.Knows(it.live.GetUID())
	rivals, err := plan.Claim(p.set, it.desired, it.live, known)
	if err != nil {
		return err
	}
	for _, rival := range rivals {
		found, err := p.view.FetchMetadata(ctx, rival.ID)
		if err != nil {
			return fmt.Errorf("%w, which may still exist: %v", rival.Taken, err) //nolint:errorlint // It is the name that is to be retried.
		}
		if found != nil && (rival.UID == "" || rival.UID == found.UID) {
			return rival.Taken
		}
	}
	// The collector strips references when their owner is deleted with --cascade=orphan.
	if it.desired.Controlled && !member.Controlled(it.live, p.set.Owner.UID) {
		if err := p.confirmOwner(ctx); err != nil {
			return err
		}
	}
	p.memory.See(it.resource, it.live)
	return nil
}

// accept takes the server's answer to a write as the desired state.
func (p *pass) accept(it *item, answer *unstructured.Unstructured) {
	p.memory.Accept(it.desired, answer)
	p.observe(it, answer)
}
