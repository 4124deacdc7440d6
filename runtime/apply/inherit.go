package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// findPredecessors looks for the set as an applier named in PreviousManagers left it.
// Their records go last, so a takeover that is cut short is finished by the next pass.
func (p *pass) findPredecessors() error {
	for _, manager := range p.previous {
		old := member.NewSet(manager, p.set.Name, p.set.Owner)
		text := p.ledger.owner.GetAnnotations()[old.RecordKey()]
		if text == "" || old.Hash == p.set.Hash {
			continue
		}
		record, err := old.ParseRecord(text)
		if err != nil {
			return err
		}
		p.ledger.record.Include(record)
		p.predecessors = append(p.predecessors, old)
	}
	return nil
}

// inherit makes the predecessors' members of resource the set's, and returns them.
func (p *pass) inherit(ctx context.Context, resource *object.Resource) ([]*live.Snapshot, error) {
	var inherited []*live.Snapshot
	for _, old := range p.predecessors {
		objects, err := p.view.Labelled(ctx, resource, old, true)
		if err != nil {
			return nil, err
		}
		for _, packed := range objects {
			live := packed.Open()
			if !old.Proves(live) {
				continue
			}
			ours, err := p.writer.Edit(ctx, resource, live, p.set.Enrol(live))
			if err != nil {
				return nil, &ObjectError{Object: object.IDOf(live), Err: fmt.Errorf("take it over from %s: %w", old.Manager.Name, err)}
			}
			inherited = append(inherited, p.view.Pack(resource.GroupKind(), ours))
		}
	}
	return inherited, nil
}

// inheritsFinalizer reports whether a predecessor had members that only teardown removes.
func (p *pass) inheritsFinalizer() bool {
	return slices.ContainsFunc(p.predecessors, func(old member.Set) bool {
		return slices.Contains(p.ledger.owner.GetFinalizers(), old.Manager.Finalizer)
	})
}

// dismissPredecessors takes their records, and with the last one their finalizer, off the owner.
func (p *pass) dismissPredecessors(ctx context.Context) error {
	for _, old := range p.predecessors {
		if err := p.store(ctx, old, "", false); err != nil {
			return err
		}
	}
	p.predecessors = nil
	return nil
}
