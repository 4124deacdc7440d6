package engine

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/inventory"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/report"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// An owner can be deleted at any time, also while its set cannot be applied. So every pass, however far it came,
// ends by making that deletion safe: the owner gets back a record and a finalizer that it has lost, and the members
// that must not go with it lose their owner references.

// A liveMember is an object in the cluster that proves to be the set's.
type liveMember struct {
	resource *discovery.Resource
	live     *unstructured.Unstructured
	// want is nil if the object is no longer desired, or if the desired set is not known.
	want *desired.Summary
}

// knownOfTeardown returns what the desired objects alone cannot say about the owner's deletion.
func (p *Pass) knownOfTeardown(ctx context.Context) desired.Teardown {
	return desired.Teardown{
		OtherHooks:  p.engine.HasDeleteHooks() && !p.engine.config.DeleteHooksInSet,
		HasExternal: p.engine.ExternalOf(p.owner) != nil,
		LeavesData:  p.inventory.Record.LeavesData,
		WasRead:     func(id object.ID) bool { return p.engine.wasRead(ctx, id) },
	}
}

// wasRead reports whether the pass has read an object, or found that it does not exist.
func (e *Engine) wasRead(ctx context.Context, id object.ID) bool {
	_, read := e.inputs(ctx).VersionRead(id.GroupKind(), id.NamespacedName())
	return read
}

// Protect is the whole pass for an owner whose desired set is not known.
func (p *Pass) Protect(ctx context.Context) error {
	if p.owner.GetDeletionTimestamp() != nil {
		return nil
	}
	return p.protect(ctx, nil)
}

// protect ends a pass whose work has returned failure, which may be nil, and returns the pass's error.
func (p *Pass) protect(ctx context.Context, failure error) error {
	// Members that a previous manager has yet to hand over must stay on that manager's record.
	if inventory.IsOutdated(failure) || ctx.Err() != nil || len(p.inventory.Predecessors) > 0 {
		return failure
	}
	err := p.protectMembers(ctx)
	if failure != nil && !terminal.Is(failure) {
		return failure // The pass is tried again anyway, and err most often has the same cause.
	}
	return terminal.Join(failure, err)
}

func (p *Pass) protectMembers(ctx context.Context) error {
	members := p.decodedMembers()
	if p.observed.IsZero() {
		var err error
		if members, err = p.listMembers(ctx); err != nil {
			return err
		}
	}
	if p.observed.IsZero() || p.inventory.Erased {
		p.inferDeleteHooks(members)
	}
	p.noteKeptData(members)

	edits := make([]ownership.Edit, len(members))
	needsFinalizer := p.inventory.Record.DeleteHooks == record.Due || p.inventory.Record.HoldsPods()
	for i, member := range members {
		edits[i] = decide.Protect(p.memory.Set, p.wantOf(member), member.live)
		needsFinalizer = needsFinalizer || !edits[i].Empty() || !ownership.Controlled(member.live, p.owner.GetUID())
	}
	if p.inventory.Erased && !needsFinalizer && p.engine.ExternalOf(p.owner) == nil {
		return nil
	}
	if err := p.inventory.Save(ctx, needsFinalizer); err != nil {
		return err
	}
	var errs []error
	for i, edit := range edits {
		if !edit.Empty() {
			errs = append(errs, p.editMember(ctx, members[i], edit))
		}
	}
	return terminal.Join(errs...)
}

// wantOf returns what is wanted of a member, or nil. Even if the desired set is not known, a member of an owner
// with resources outside the cluster must lose its owner reference, since their removal may need the member.
func (p *Pass) wantOf(member liveMember) *desired.Summary {
	hasExternal := p.engine.ExternalOf(p.owner) != nil
	if member.want == nil && hasExternal && ownership.Controlled(member.live, p.owner.GetUID()) {
		return &desired.Summary{NeededBy: object.NeededByActions}
	}
	return member.want
}

// decodedMembers returns the members that needed more than a look. The others are up to date, and so are protected.
func (p *Pass) decodedMembers() (members []liveMember) {
	for _, items := range [][]*item{p.members.desired, p.members.candidates} {
		for _, it := range items {
			if it.work != nil && it.work.live != nil && !it.repeat && p.memory.Set.Proves(it.work.live) {
				members = append(members, liveMember{it.resource, it.work.live, it.summary()})
			}
		}
	}
	return members
}

// listMembers reads the members from the watches. Unlike observe, it leaves what is remembered of them as it is.
func (p *Pass) listMembers(ctx context.Context) ([]liveMember, error) {
	o := observer{engine: p.engine, memory: p.memory, members: &members{}, record: &p.inventory.Record}
	resources, err := o.resources(ctx)
	if err != nil {
		return nil, err
	}
	listings, err := o.list(ctx, resources, &p.memory.Set, false)
	if err != nil {
		return nil, err
	}
	var found []liveMember
	for _, listed := range listings {
		for _, snapshot := range listed.objects {
			live, err := snapshot.Decode()
			if err != nil {
				return nil, err
			}
			if p.memory.Set.Proves(live) {
				found = append(found, liveMember{resource: listed.resource, live: live})
			}
		}
	}
	return found, nil
}

// inferDeleteHooks notes that delete hooks are due if the members say so, as they do when the record was erased.
func (p *Pass) inferDeleteHooks(members []liveMember) {
	awaitsHooks := func(member liveMember) bool { return object.NeededBy(member.live) == object.NeededByDeleteHooks }
	stored := &p.inventory.Record
	if stored.DeleteHooks == "" && p.memory.Set.Name == "" && slices.ContainsFunc(members, awaitsHooks) {
		stored.DeleteHooks = record.Due
	}
}

// noteKeptData asks for another pass if only a live object shows that the set leaves data behind, as one does that
// a user has marked Keep. That pass protects the irreplaceable Secrets.
func (p *Pass) noteKeptData(members []liveMember) {
	leavesData := func(member liveMember) bool {
		return object.LeavesData(member.live, ownership.LivePolicy(member.live))
	}
	stored := &p.inventory.Record
	if p.members.set.HasIrreplaceable && !stored.LeavesData && slices.ContainsFunc(members, leavesData) {
		stored.LeavesData = true
		p.effects.wakeAfter(tracker.Unfinished, 0)
	}
}

func (p *Pass) editMember(ctx context.Context, member liveMember, edit ownership.Edit) error {
	id := object.IDOf(member.live)
	patch := ownership.Patch{Metadata: edit, Manager: p.memory.Set.Manager.Name}
	edited, err := p.executor.Patch(ctx, member.resource, member.live, patch)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("%s: remove its owner reference: %w", id, err)
	}
	if err == nil {
		outcome := &report.Outcome{ID: id, Action: report.Updated, Changes: drift.Diff(member.live, edited)}
		p.members.retired, p.members.stepped = append(p.members.retired, outcome), true
	}
	return nil
}
