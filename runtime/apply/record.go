package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/ownwrite"
)

var (
	errOwnerGone  = errors.New("the owner is being deleted, so nothing is applied")
	errOwnerStale = errors.New("the owner's record has changed since the owner was read")
)

// A ledger is the set's record during a pass.
type ledger struct {
	record member.Record

	mu sync.Mutex
	// owner is the newest known state of the owner, which the user's copy may lag.
	owner metav1.Object
	// confirmed says that the server has vouched for owner during this pass.
	confirmed bool
}

func (p *pass) readRecord() error {
	if err := p.readOwnRecord(); err != nil {
		return err
	}
	return p.findPredecessors()
}

// readOwnRecord starts from what is remembered, so that a record which was erased is restored.
func (p *pass) readOwnRecord() error {
	p.ledger.owner, p.ledger.record = p.owner, p.memory.Record.Clone()
	if last := p.memory.Owner; last != nil && object.Older(p.owner.GetResourceVersion(), last.Version) {
		newer := &metav1.PartialObjectMetadata{}
		if err := last.Into(newer); err != nil {
			return err
		}
		p.ledger.owner = newer
	}
	text := p.storedText(p.ledger.owner)
	if text == "" || text == p.memory.RecordText {
		return nil
	}
	record, err := p.set.ParseRecord(text)
	if err != nil {
		return err
	}
	for _, kind := range p.memory.Record.Kinds {
		record.AddKind(kind)
	}
	p.ledger.record = record
	return nil
}

func (p *pass) storedText(owner metav1.Object) string {
	return owner.GetAnnotations()[p.set.RecordKey()]
}

// saveRecord writes the record and the finalizer to the owner, if either differs.
func (p *pass) saveRecord(ctx context.Context) error {
	for _, it := range p.items {
		if it.applied() {
			p.ledger.record.AddKind(it.ID.GroupKind())
		}
	}
	if p.writer.Dry() {
		return nil
	}
	record, text := p.memory.Record, p.memory.RecordText
	if !p.ledger.record.Equal(record) {
		record, text = p.ledger.record.Clone(), p.set.FormatRecord(p.ledger.record)
	}
	if err := p.store(ctx, p.set, text, p.needsFinalizer() || p.inheritsFinalizer()); err != nil {
		return err
	}
	p.memory.Record, p.memory.RecordText = record, text
	return p.dismissPredecessors(ctx)
}

// needsFinalizer reports whether the garbage collector alone would get teardown
// wrong: by missing an object, by leaving one tied to us, or by ignoring the order.
func (p *pass) needsFinalizer() bool {
	var previous *item
	return slices.ContainsFunc(p.items, func(it *item) bool {
		if !it.applied() {
			return false
		}
		ordered := previous != nil && !previous.rank.SameWave(it.rank)
		if it.Hook == "" { // Nothing runs on a hook, so it may go at any time.
			previous = it
		}
		return ordered && it.Hook == "" || !it.outline.Controlled
	})
}

// store gives the owner the record text of set and, if hold is set, its manager's finalizer.
func (p *pass) store(ctx context.Context, set member.Set, text string, hold bool) error {
	for attempt := 1; ; attempt++ {
		edit := set.Store(p.ledger.owner, text, hold)
		if edit.Empty() {
			return nil
		}
		// managedFields are replaced whole, so a copy that was stripped of them will not do.
		stripped := edit.ManagedFields != nil && len(p.ledger.owner.GetManagedFields()) == 0 && !p.ledger.confirmed
		if !stripped {
			switch err := p.editOwner(ctx, edit); {
			case err == nil:
				return nil
			case apierrors.IsNotFound(err):
				return errOwnerGone
			case !apierrors.IsConflict(err) || attempt == attempts:
				return fmt.Errorf("record the set on its owner: %w", err)
			}
		}
		p.ledger.confirmed = false
		if err := p.confirmOwner(ctx); err != nil {
			return err
		}
	}
}

func (p *pass) editOwner(ctx context.Context, edit member.Edit) error {
	kind := schema.FromAPIVersionAndKind(p.set.Owner.APIVersion, p.set.Owner.Kind)
	resource, err := p.served(ctx, kind)
	if err != nil {
		return err
	}
	from := p.ledger.owner.GetResourceVersion()
	answer, err := p.writer.EditOwner(ctx, resource, p.ledger.owner, edit)
	if err != nil {
		return err
	}
	p.ledger.owner, p.ledger.confirmed, p.memory.Owner = answer, true, p.view.Pack(p.set.Owner.GroupKind(), answer)
	ownwrite.Report(ctx, ownwrite.Write{UID: answer.UID, From: from, To: answer.ResourceVersion})
	if from == p.owner.GetResourceVersion() {
		p.copyBack(edit, answer.DeepCopy())
	}
	return nil
}

// copyBack brings the user's owner up to date with our write, and keeps their edits to it.
func (p *pass) copyBack(edit member.Edit, answer *metav1.PartialObjectMetadata) {
	annotations := map[string]string{}
	maps.Copy(annotations, p.owner.GetAnnotations()) // Desired objects often share this map.
	for key, text := range edit.Annotations {
		if delete(annotations, key); text != nil {
			annotations[key] = *text
		}
	}
	p.owner.SetAnnotations(annotations)
	p.owner.SetFinalizers(answer.Finalizers)
	p.owner.SetResourceVersion(answer.ResourceVersion)
	if len(p.owner.GetManagedFields()) > 0 {
		p.owner.SetManagedFields(answer.ManagedFields)
	}
}

// confirmOwner returns nil if the server has the owner, alive and with the record
// that the pass began with. It asks at most once.
func (p *pass) confirmOwner(ctx context.Context) error {
	p.ledger.mu.Lock()
	defer p.ledger.mu.Unlock()
	if p.ledger.confirmed {
		return nil
	}
	owner, err := p.view.FetchMetadata(ctx, p.set.Owner.ID)
	switch {
	case err != nil:
		return err
	case owner == nil || owner.UID != p.set.Owner.UID || owner.DeletionTimestamp != nil:
		return errOwnerGone
	}
	p.memory.Owner = p.view.Pack(p.set.Owner.GroupKind(), owner)
	if text := p.storedText(owner); text != "" && text != p.storedText(p.ledger.owner) {
		return errOwnerStale
	}
	p.ledger.owner, p.ledger.confirmed = owner, true
	return nil
}
