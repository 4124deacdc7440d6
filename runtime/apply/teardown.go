package apply

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Teardown removes every set of an owner that is terminating or gone, last wave
// first, and never applies anything. It releases instead of deleting if the owner was
// deleted with --cascade=orphan. When it is not done, the applier's Source wakes the owner.
//
// A loop calls it when the applier is its Dependents. A plain controller calls it
// for an owner that has [Applier.FinalizerName], and removes that when it is done.
func (a *Applier) Teardown(ctx context.Context, owner client.Object) (done bool, err error) {
	names := a.manager.RecordedSets(owner)
	if !slices.Contains(names, "") {
		names = append(names, "") // Its record may have been erased, and still be remembered.
	}
	done = true
	var errs []error
	for _, name := range names {
		result, err := a.Set(name).Delete(ctx, owner)
		errs = append(errs, err)
		done = done && err == nil && !slices.ContainsFunc(result.Objects, func(o Outcome) bool { return o.Action == Waiting })
	}
	return done, join(errs...)
}

func (p *pass) delete(ctx context.Context) error {
	p.named = map[ID]*item{}
	if err := p.readRecord(); err != nil {
		return err
	}
	if p.owner.GetDeletionTimestamp() != nil {
		return p.tearDown(ctx)
	}
	if err := p.pair(ctx, true); err != nil {
		return err
	}
	pruned := p.prune(ctx, false)
	if saved := p.saveRecord(ctx); !errors.Is(saved, errOwnerGone) {
		return join(pruned, saved)
	}
	return pruned
}

// tearDown leaves the record alone, since it goes with the owner.
func (p *pass) tearDown(ctx context.Context) error {
	if len(p.ledger.record.Kinds) == 0 {
		return nil
	}
	// How it was deleted shows only in managedFields, which a cache may strip or lag.
	owner, err := p.view.FetchMetadata(ctx, p.set.Owner.ID)
	if err != nil || owner == nil || owner.UID != p.set.Owner.UID {
		return err // A successor of the same name has the same set.
	}
	if err := p.pair(ctx, true); err != nil {
		return err
	}
	p.removeLeftovers(ctx, p.manager.Orphaning(owner))
	return nil
}
