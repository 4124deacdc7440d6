package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/live"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

// prune removes the leftovers, and then from the record what the set no longer has.
func (p *pass) prune(ctx context.Context, orphaning bool) error {
	p.removeLeftovers(ctx, orphaning)
	if len(p.ledger.record.Hooks) > 0 {
		maps.DeleteFunc(p.ledger.record.Hooks, func(key string, _ member.Run) bool {
			return !slices.ContainsFunc(p.items, func(it *item) bool { return it.Hook != "" && it.ID.Key() == key })
		})
	}
	return p.strikeKinds(ctx)
}

// removeLeftovers goes in reverse order. A wave starts when the one after it is gone.
func (p *pass) removeLeftovers(ctx context.Context, orphaning bool) {
	slices.SortFunc(p.leftovers, func(a, b *item) int { return cmp.Or(b.rank.Compare(a.rank), a.ID.Compare(b.ID)) })
	remove := func(ctx context.Context, it *item) error { return p.remove(ctx, it, orphaning) }
	for _, wave := range inWaves(p.leftovers) {
		for _, tier := range inTiers(wave) {
			if !p.each(ctx, tier, remove) {
				return
			}
		}
		if !orphaning && slices.ContainsFunc(wave, remains) {
			return
		}
	}
}

func remains(leftover *item) bool { return leftover.live != nil }

// remove deletes or releases one leftover. If that turns out to have changed, it
// goes on only with the same object, and only while that is still the set's.
func (p *pass) remove(ctx context.Context, it *item, orphaning bool) error {
	if it.live == nil || it.birth() != p.memory.Last(it.ID).Birth || !p.set.Labels(it.live) || !p.set.Proves(it.live) {
		it.is(Skipped, "it is no longer the set's")
		it.live = nil
		p.memory.Forget(it.ID)
		return nil
	}
	if reason := plan.Spare(p.set, it.live, orphaning); reason != "" {
		if _, err := p.writer.Edit(ctx, it.resource, it.live, p.set.Release(it.live)); err != nil {
			return err
		}
		it.is(Released, reason)
		it.live = nil
		p.memory.Forget(it.ID)
		return nil
	}
	if object.Terminating(it.live) {
		it.is(Unchanged, "")
		p.observe(it, it.live)
		return nil
	}
	return p.destroy(ctx, it, metav1.DeletePropagationBackground)
}

// destroy deletes the item's live object, which stays set while it is terminating.
func (p *pass) destroy(ctx context.Context, it *item, propagation metav1.DeletionPropagation) error {
	left, err := p.writer.Delete(ctx, it.resource, it.live, propagation)
	if err != nil {
		return err
	}
	it.is(Deleted, "")
	if it.live, it.Health = left, ""; left != nil {
		p.observe(it, left)
	} else {
		p.memory.Gone(it.ID)
	}
	return nil
}

// strikeKinds drops a kind from the record once the server confirms that it has no member left.
func (p *pass) strikeKinds(ctx context.Context) error {
	record := &p.ledger.record
	for _, kind := range slices.Clone(record.Kinds) {
		if p.writer.Dry() || p.uses(kind) {
			continue
		}
		resource, err := p.view.Resource(ctx, kind.WithVersion(""))
		if err != nil {
			return err
		}
		if resource != nil {
			objects, err := p.view.Labelled(ctx, resource, p.set, true)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(objects, func(packed *live.Snapshot) bool { return p.set.Proves(packed.Open()) }) {
				continue
			}
		}
		record.Kinds = slices.DeleteFunc(record.Kinds, func(other schema.GroupKind) bool { return other == kind })
	}
	return nil
}

func (p *pass) uses(kind schema.GroupKind) bool {
	return slices.ContainsFunc(p.items, func(it *item) bool { return it.isOf(kind) && (it.applied() || it.birth() != 0) }) ||
		slices.ContainsFunc(p.leftovers, func(it *item) bool { return it.isOf(kind) && remains(it) })
}
