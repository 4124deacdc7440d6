package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/write"
)

// converge brings one object to its desired state.
func (p *pass) converge(ctx context.Context, it *item) (err error) {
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
	rivals, err := plan.Claim(p.set, p.previous, it.desired, it.live, known)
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
	if member.Controlled(it.desired.Content, p.set.Owner.UID) && !member.Controlled(it.live, p.set.Owner.UID) {
		if err := p.confirmOwner(ctx); err != nil {
			return err
		}
	}
	p.memory.See(it.resource, it.ID, it.live)
	return nil
}

func (p *pass) create(ctx context.Context, it *item, desired *object.Desired) error {
	body, action := desired.Content, Created
	var theirs []object.Path
	old := p.memory.Replaced(it.ID)
	if old != nil {
		body, theirs = plan.Replacement(desired, old, p.manager.Name)
		action = Recreated
	}
	created, err := p.createNew(ctx, it, body)
	if err != nil {
		return err
	}
	if old != nil {
		it.Changes = drift.Diff(old, created)
	}
	it.is(action, "")
	p.accept(it, created)
	if p.writer.Dry() {
		return nil
	}
	if created, err = p.writer.Entrust(ctx, it.resource, created, p.manager.Trustee(), theirs...); err == nil {
		p.observe(it, created)
	}
	return err
}

// createNew creates body, and never writes to an object that has its name.
func (p *pass) createNew(ctx context.Context, it *item, body *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if p.writer.Dry() && it.Action == Deleted {
		return body, nil // The server would still find the old one.
	}
	created, err := p.writer.Create(ctx, it.resource, body)
	if err == nil || apierrors.IsConflict(err) {
		return created, err
	}
	// Any other answer may be about somebody else's object, or from a server that minds the resourceVersion.
	switch found, readErr := p.view.Fetch(ctx, it.resource, it.ID); {
	case readErr != nil:
		return nil, err
	case found != nil:
		return nil, errMoved
	case strings.Contains(err.Error(), "resourceVersion"):
		return p.writer.Apply(ctx, it.resource, body)
	case p.writer.Dry() && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) && p.createsBefore(it):
		return body, nil // It lacks a namespace or a role that the real pass will have made.
	}
	return nil, err
}

func (p *pass) createsBefore(it *item) bool {
	return slices.ContainsFunc(p.items, func(other *item) bool { return other.rank.Compare(it.rank) < 0 && other.Action == Created })
}

// accept takes the server's answer to a write as the desired state.
func (p *pass) accept(it *item, answer *unstructured.Unstructured) {
	p.memory.Accept(it.desired, answer)
	p.observe(it, answer)
}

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

// recreate replaces an object if policy allows it and nothing else will do.
func (p *pass) recreate(ctx context.Context, it *item, refusal error) error {
	if objection := plan.MayRecreate(it.desired, it.live, p.manager.Name); objection != nil {
		return fmt.Errorf("%w; it is not recreated, because %w", refusal, objection)
	}
	if err := p.writer.NeedsRecreating(ctx, it.desired, it.live, refusal); err != nil {
		return err
	}
	propagation := metav1.DeletePropagationBackground
	if it.ID.GroupKind() == object.StatefulSet {
		propagation = metav1.DeletePropagationOrphan // Its successor adopts its pods and claims.
	}
	old := it.live
	if err := p.destroy(ctx, it, propagation); err != nil {
		return err
	}
	p.memory.Replacing(it.ID, old)
	if it.live != nil {
		it.is(Recreated, "the old object has yet to go")
		return nil
	}
	return p.create(ctx, it, it.desired)
}
