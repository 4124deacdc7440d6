package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// KeptByOthers reports whether live is marked Keep, and will stay so when manager has written want.
func KeptByOthers(want *desired.Summary, live *unstructured.Unstructured, manager string) bool {
	if ownership.KeptAsInHelm(live) {
		return true
	}
	keep := object.Annotations.Child(wellknown.KeepAnnotation)
	return object.MarkedKeep(live) && (want.WrittenOnce() || !fields.OwnsAlone(live, manager, keep))
}

// Protect returns the edit that takes a member out of the garbage collector's reach, if it must not be within it.
// The edit changes only metadata, so it need not wait for the member's turn. want is nil if the member is no longer
// desired, or if the desired set is not known.
func Protect(set ownership.Set, want *desired.Summary, live *unstructured.Unstructured) ownership.Edit {
	unreferenced := ownership.MarkedKeep(live) || want != nil && !want.Controlled
	if !unreferenced || object.Terminating(live) {
		return ownership.Edit{}
	}
	edit := set.Unrefer(live)
	// A need is never taken back here, since a Secret that is skipped may still hold the only copy of a password.
	stored := object.NeededBy(live)
	if want != nil && want.NeededBy != "" && want.NeededBy != stored && stored != object.NeededByData {
		edit.Annotate(wellknown.NeededByAnnotation, new(string(want.NeededBy)))
	}
	return edit
}
