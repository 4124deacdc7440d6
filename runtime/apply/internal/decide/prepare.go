package decide

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// An apply removes exactly the fields that its manager owns alone and no longer sends.
// Where that is too few or too many, managedFields are edited first.

var replicasTrail = fields.TrailTo("spec", "replicas")

// prepare returns the patch that must precede the apply, if there is one.
func prepare(o Object) (step Step, needed bool) {
	want, live, manager := o.Desired, o.Live, o.Set.Manager
	var edit ownership.Edit
	if ref := metav1.GetControllerOfNoCopy(live); ref != nil && ref.UID != want.Owner {
		edit.OwnerReferences = restoredMarks(o).OwnerReferences // An object has one controller, and this one is gone.
	}
	inherited, restorers := earlierEntries(o)
	inherit := func(table *fields.Table) { takeOver(table, inherited, restorers) }
	inheriting := live
	if len(inherited)+len(restorers) > 0 { // Which defaults go stale depends on who will own their basis.
		inheriting = live.DeepCopy()
		editFields(o, Prepared, manager.Name, ownership.Edit{}, inherit).Patch.ApplyTo(inheriting)
	}
	stale := staleDerivedFields(want.Enforced, inheriting, manager.Name)
	carried := trails(heldForOthers(o))
	scaledByOthers := leavesReplicas(want) && !want.Policy.Ignores(object.Replicas)
	dropsReplicas := scaledByOthers && fields.OwnsAlone(live, manager.Name, object.Replicas) &&
		fields.Applied(live, manager.Name).At(replicasTrail) != nil
	if edit.Empty() && len(inherited)+len(restorers)+len(stale)+len(carried) == 0 && !dropsReplicas {
		return Step{}, false
	}
	if len(inherited)+len(stale) > 0 {
		// After a crash, the missing digest says that the apply is still due.
		edit.Annotate(wellknown.DigestAnnotation, nil)
	}
	return editFields(o, Prepared, manager.Name, edit, func(table *fields.Table) {
		inherit(table)
		table.Take(stale...)
		table.Give(manager.CarryOverManager(), carried...)
		if scaledByOthers && table.OwnsAlone(replicasTrail) { // They would fall to 1.
			table.Give(manager.ReplicasManager(), replicasTrail)
		}
	}), true
}

func takeOver(table *fields.Table, inherited, restorers []fields.Entry) {
	for _, entry := range inherited {
		if entry.Applied && ownership.OwnsDigest(entry) { // It is this applier, under an earlier name.
			table.TakeFrom(entry)
		} else {
			table.TakeFrom(entry, ownership.SharedMetadata...)
		}
	}
	for _, entry := range restorers {
		table.Unshare(entry)
	}
}

// earlierEntries returns the entries whose fields become ours, and the entries of tools that
// restored the object from a backup, which would keep alive every field that we drop.
func earlierEntries(o Object) (inherited, restorers []fields.Entry) {
	manager := o.Set.Manager.Name
	inherited = ownership.Predecessors(o.Live, manager, o.Previous)
	_, marked := ownership.ProofOf(o.Live)
	applied := fields.Applied(o.Live, manager) != nil
	for _, entry := range fields.Entries(o.Live) {
		switch {
		case entry.Subresource != "":
		case entry.Manager == manager:
			// An operator that is moving over often wrote under the name that it now applies with.
			if !marked && !entry.Applied {
				inherited = append(inherited, entry)
			}
		case applied && ownership.OwnsProof(entry):
			restorers = append(restorers, entry)
		}
	}
	return inherited, restorers
}

func leavesReplicas(want *desired.Object) bool {
	return merge.For(want.ID.GroupKind()).Scaled && object.Replicas.Get(want.Enforced.Object) == nil
}

// editFields returns the patch, sent by a manager, that makes edit and changes managedFields as change does.
func editFields(o Object, write Write, by string, edit ownership.Edit, change func(*fields.Table)) Step {
	table, err := fields.NewTable(o.Live, o.Set.Manager.Name)
	if err != nil {
		return refuse(err)
	}
	change(table)
	entries, err := table.Entries()
	if err != nil {
		return refuse(err)
	}
	if len(entries) > 0 {
		edit.ManagedFields = &entries
	}
	return patch(write, by, edit)
}

func trails(paths []object.Path) []fields.Trail {
	all := make([]fields.Trail, len(paths))
	for i, path := range paths {
		all[i] = fields.TrailOf(path)
	}
	return all
}
