package decide

import (
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/managedfields"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// update brings a live object up to date in place. Usually that takes one apply; the
// other writes are sent only where an apply alone would fail or do harm.
func update(o Object) Step {
	switch {
	case o.History.Did(Created | Applied | Delegated | Marked):
		return finish(o)
	case o.Verdict.UpToDate() && o.CarryOver != nil && !o.History.Refetched &&
		!reflect.DeepEqual(StillToCarry(*o.CarryOver, o.Live), *o.CarryOver):
		return ask(Refetch) // The recreation is called off only if its delete did not happen.
	case o.Verdict.UpToDate():
		return Step{Kind: None}
	case len(o.Verdict.Drifts) == 0:
		return send(o)
	}
	first := o.Verdict.Drifts[0]
	return o.repairing(Conflict{Path: first.Path, Manager: first.Manager}, send(o))
}

func send(o Object) Step {
	want, manager := o.Desired, o.Set.Manager.Name
	switch {
	case want.WrittenOnce(), want.HasUpdater && o.Verdict.OnlyMarks():
		return patch(Marked, manager, restoredMarks(o))
	case want.HasUpdater && !o.History.Declined:
		return Step{Kind: Update, Write: Delegated, Body: applyBody(want, o.Live, manager)}
	case o.History.Refusal != nil:
		return afterRefusal(o)
	}
	if err := silentlyRefused(o); err != nil {
		return recreate(o, err, true)
	}
	if !o.History.Did(Prepared | ClashTaken | Restated) {
		if step, needed := prepare(o); needed {
			return step
		}
	}
	body := applyBody(want, o.Live, manager)
	if step, needed := emptyFirst(o, body); needed {
		return step
	}
	return Step{Kind: Update, Write: Applied, Body: body}
}

func restoredMarks(o Object) ownership.Edit {
	return ownership.RestoreMarks(o.Desired.Content, o.Desired.Owner, o.Live)
}

// finish sends what the main write could not.
func finish(o Object) Step {
	if o.History.Did(Created) && o.CarryOver != nil && !o.History.Did(HandedOver) {
		if carried := trails(heldForOthers(o)); len(carried) > 0 {
			keeper := o.Set.Manager.CarryOverManager()
			handOver := func(table *fields.Table) { table.Give(keeper, carried...) }
			return editFields(o, HandedOver, keeper, ownership.Edit{}, handOver)
		}
	}
	if o.History.Did(Created | Marked) {
		return Step{Kind: None}
	}
	edit := restoredMarks(o)
	// The digest is stored last: an Updater that fails halfway must be called again.
	if o.History.Did(Delegated) && object.Annotation(o.Live, wellknown.DigestAnnotation) != o.Desired.Digest {
		edit.Annotate(wellknown.DigestAnnotation, &o.Desired.Digest)
	}
	if edit.Empty() {
		return Step{Kind: None}
	}
	return patch(Marked, o.Set.Manager.Name, edit)
}

func afterRefusal(o Object) Step {
	err := o.History.Refusal
	if namesRetiredVersion(err, o.Live) && !o.History.Did(Restated) {
		return restate(o)
	}
	if refusal.InvalidFields(err) == nil {
		return refuse(err)
	}
	if !o.History.Did(ClashTaken) {
		if step, found := resolveClash(o); found {
			return step
		}
	}
	return recreate(o, err, false)
}

// namesRetiredVersion reports whether err names a version in live's managedFields other than live's own.
// The server converts the object to each of those in order to merge an apply, and fails if one is gone.
func namesRetiredVersion(err error, live *unstructured.Unstructured) bool {
	isNamed := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.APIVersion != live.GetAPIVersion() && strings.Contains(err.Error(), entry.APIVersion)
	}
	return !apierrors.IsInvalid(err) && slices.ContainsFunc(live.GetManagedFields(), isNamed)
}

// restate returns the patch that puts all of managedFields under the version in which the object was read.
func restate(o Object) Step {
	version := o.Live.GroupVersionKind().GroupVersion()
	entries, err := managedfields.Restate(o.Live.GetManagedFields(), version, version)
	if err != nil {
		return refuse(err)
	}
	return patch(Restated, o.Set.Manager.Name, ownership.Edit{ManagedFields: &entries})
}

// applyBody returns what manager applies to bring live up to want. It holds values
// from live, so it is locked to that very state.
func applyBody(want *desired.Object, live *unstructured.Unstructured, manager string) *unstructured.Unstructured {
	body := drift.Enforced(want, live, manager).DeepCopy()
	body.SetUID(live.GetUID())
	body.SetResourceVersion(live.GetResourceVersion())
	if list := merge.For(want.ID.GroupKind()).SharedList; list != "" {
		share(body, live, list, manager)
	}
	for _, ignored := range want.Policy.Ignore {
		if lostIfOmitted(live, ignored, manager) {
			ignored.Copy(live.Object, body.Object)
		}
	}
	want.CopyReloaded(body)
	if !want.Policy.Ignores(familyPolicy) {
		resetFamilyPolicy(body, live, manager)
	}
	return body
}

func lostIfOmitted(live *unstructured.Unstructured, at object.Path, manager string) bool {
	return slices.ContainsFunc(fields.Entries(live), func(entry fields.Entry) bool {
		owned, within := entry.Fields.Covers(at)
		return within || owned && entry.Applied && entry.Manager == manager
	})
}

// share sends our entries of a shared list along with the live ones that we did not add.
func share(body, live *unstructured.Unstructured, list, manager string) {
	ours := object.Items(body.Object[list])
	added := object.Words(object.Annotation(live, wellknown.AddedAnnotation))
	owned, _ := fields.Applied(live, manager).Covers(object.Path{{Field: list}})
	if !owned && len(ours)+len(added) == 0 {
		delete(body.Object, list)
		return
	}
	all := []any{}
	for _, item := range object.Items(live.Object[list]) {
		hasItsName := func(our map[string]any) bool { return object.Name(our) == object.Name(item) }
		if i := slices.IndexFunc(ours, hasItsName); i >= 0 {
			all, ours = append(all, ours[i]), slices.Delete(ours, i, i+1)
		} else if !slices.Contains(added, object.Name(item)) {
			all = append(all, runtime.DeepCopyJSON(item))
		}
	}
	for _, item := range ours {
		all = append(all, item)
	}
	body.Object[list] = all
}
