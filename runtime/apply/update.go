package apply

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/write"
)

func (p *pass) update(ctx context.Context, it *item) error {
	verdict := p.memory.Check(it.desired, it.live)
	if verdict.Current() {
		if !it.Action.writes() {
			it.is(Unchanged, "")
		}
		p.observe(it, it.live)
		return nil
	}
	if len(verdict.Drifts) > 0 {
		first := verdict.Drifts[0]
		if wait := p.memory.Truce(it.ID, first); wait > 0 {
			it.is(Contested, fmt.Sprintf("%s keeps changing %s", cmp.Or(first.Manager, "another writer"), first.Path))
			p.observe(it, it.live)
			p.wakeAfter(wait)
			return nil
		}
	}
	_, it.ChangedBy = blame(verdict.Drifts)
	updated, err := p.send(ctx, it, verdict)
	if err != nil {
		if it.desired.WrittenOnce() || plan.Rejections(err) == nil {
			return err
		}
		return p.recreate(ctx, it, err)
	}
	it.is(Updated, "")
	it.Changes = drift.Diff(it.live, updated)
	p.accept(it, updated)
	if len(verdict.Drifts) > 0 {
		p.memory.Repaired(it.ID)
	}
	return nil
}

// send updates an object in the way that its policy and kind ask for.
func (p *pass) send(ctx context.Context, it *item, verdict drift.Verdict) (*unstructured.Unstructured, error) {
	switch {
	case it.desired.WrittenOnce(), it.desired.Delegated && verdict.OnlyMarks():
		return p.writer.Edit(ctx, it.resource, it.live, member.Remark(it.desired, it.live))
	case it.desired.Delegated && p.writer.Dry():
		if rehearsed, err := p.writer.Update(ctx, it.desired, it.live); err == nil {
			return rehearsed, nil
		}
		return it.live, nil // The Updater may well manage what an apply cannot.
	case it.desired.Delegated:
		if updated, err := p.delegate(ctx, it); updated != nil || err != nil {
			return updated, err
		}
	}
	return p.writer.Update(ctx, it.desired, it.live)
}

// delegate returns nil if the kind's Updater does not handle the object.
func (p *pass) delegate(ctx context.Context, it *item) (*unstructured.Unstructured, error) {
	live, err := p.asGiven(it.desired, it.live)
	if err != nil {
		return nil, err
	}
	// The digest is stored last: an Updater that fails halfway must be called again.
	desired, err := p.asGiven(it.desired, it.desired.WithDigest("").Content)
	if err != nil {
		return nil, err
	}
	if handled, err := p.updaters[it.ID.GroupKind()](ctx, live, desired); err != nil || !handled {
		return nil, write.Redact(it.resource, "update", err)
	}
	updated, err := p.view.Fetch(ctx, it.resource, it.ID)
	if err != nil || updated == nil {
		return nil, cmp.Or(err, errMoved)
	}
	edit := member.Remark(it.desired, updated)
	edit.Annotations[object.DigestAnnotation] = &it.desired.Digest
	return p.writer.Edit(ctx, it.resource, updated, edit)
}
