package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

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
	if len(theirs) > 0 && !p.writer.Dry() {
		p.observe(it, created)
		unlocked := created.DeepCopy()
		unlocked.SetResourceVersion("") // Its controller is writing its first status just now.
		if created, err = p.writer.Entrust(ctx, it.resource, unlocked, p.manager.Trustee(), theirs...); err != nil {
			return err
		}
	}
	p.accept(it, created)
	return nil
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
	p.memory.Replacing(it.ID, it.live) // First, since a delete whose answer is lost has still happened.
	if err := p.destroy(ctx, it, propagation); err != nil {
		return err
	}
	if it.live != nil {
		it.is(Recreated, "the old object has yet to go")
		return nil
	}
	return p.create(ctx, it, it.desired)
}
