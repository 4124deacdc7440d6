package record

import (
	"fmt"
	"maps"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
)

// Store returns the edit that gives owner the record text of set and, if finalizer is
// set, the manager's finalizer and orphan marker. It takes those off with the manager's last record.
//
// An owner without managedFields may only have been stripped of them by a cache. Then the
// edit is right only if it leaves managedFields alone.
func Store(set ownership.Set, owner metav1.Object, text string, finalizer bool) ownership.Edit {
	var edit ownership.Edit
	if key := set.RecordKey(); owner.GetAnnotations()[key] != text {
		edit.Annotate(key, &text)
		if text == "" {
			edit.Annotate(key, nil)
		}
	}
	m, finalizers := set.Manager, owner.GetFinalizers()
	isOtherSet := func(name string) bool { return name != set.Name }
	switch held := slices.Contains(finalizers, m.Finalizer); {
	case finalizer:
		if !held {
			edit.Finalizers = new(append(slices.Clone(finalizers), m.Finalizer))
		}
		if !held || m.OrphanMarker(owner) != ownership.CascadeDelete {
			edit.ManagedFields = new(set.WithOrphanMarker(owner.GetManagedFields()))
		}
	case held && text == "" && !slices.ContainsFunc(m.RecordedSets(owner), isOtherSet):
		isOurs := func(name string) bool { return name == m.Finalizer }
		edit.Finalizers = new(slices.DeleteFunc(slices.Clone(finalizers), isOurs))
		if m.OrphanMarker(owner) != ownership.CascadeUnknown {
			edit.ManagedFields = new(m.WithoutOrphanMarker(owner.GetManagedFields()))
		}
	}
	return edit
}

// CheckSize returns an error if r would not fit on owner once the objects with keys have run.
func (r *Record) CheckSize(set ownership.Set, owner metav1.Object, keys []string) error {
	full, hash := r.Clone(), object.Hash()
	for _, key := range keys {
		full.SetRun(key, Run{Content: hash, ID: hash, State: Succeeded})
	}
	text, err := full.Format(set.Owner.UID)
	if err != nil {
		return err
	}
	annotations := maps.Collect(maps.All(owner.GetAnnotations()))
	annotations[set.RecordKey()] = text
	if err := apivalidation.ValidateAnnotationsSize(annotations); err != nil {
		return fmt.Errorf("the runs of %d hooks do not fit in the owner's annotations, "+
			"so use fewer hooks or shorter names: %w", len(full.Runs), err)
	}
	return nil
}
