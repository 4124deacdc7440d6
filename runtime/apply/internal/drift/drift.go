// Package drift says whether a live object is up to date, with no schema and no request.
package drift

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pack"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// A Drift is one place where a live object is not what we applied.
type Drift struct {
	Path string
	// Manager owns the field now. It is empty if nobody does.
	Manager string

	held any  // the live value, which may be secret
	mark bool // it is in our bookkeeping
}

// A Verdict says how a live object stands to the desired one.
type Verdict struct {
	// Outdated says that the object was last applied with other content.
	Outdated bool
	// Drifts lists what has changed in the cluster. An outdated object has a drift only if
	// we had applied this very content, and another process has since applied its own.
	Drifts []Drift
}

// UpToDate reports whether there is nothing to write.
func (v Verdict) UpToDate() bool { return !v.Outdated && len(v.Drifts) == 0 }

// OnlyMarks reports whether restoring our bookkeeping is all there is to write.
func (v Verdict) OnlyMarks() bool { return len(v.Drifts) > 0 && v.Drifts[0].mark }

// Blame returns the paths of drifts, and the field managers that changed them.
func Blame(drifts []Drift) (paths, managers []string) {
	for _, d := range drifts {
		paths = append(paths, d.Path)
		if d.Manager != "" && !slices.Contains(managers, d.Manager) {
			managers = append(managers, d.Manager)
		}
	}
	return paths, managers
}

// A Checker compares objects for one field manager. It is safe for concurrent use.
type Checker struct {
	Manager string
	// Previous are the field managers whose fields become ours.
	Previous []string

	packers pack.Packers
}

// Check compares live with want. It overlooks the differences that the baseline shows to be the server's doing.
func (c *Checker) Check(want *desired.Object, live *unstructured.Unstructured, last Baseline) Verdict {
	// Only memory tells a Secret's new values from someone else's edit.
	changed := last.Desired != nil && last.Desired.Fingerprint != want.Fingerprint
	switch digest := object.Annotation(live, wellknown.DigestAnnotation); {
	case want.WrittenOnce():
	case changed, digest != want.Digest && last.Desired == nil:
		return Verdict{Outdated: true}
	case digest != want.Digest:
		w := walker{manager: c.Manager, live: live}
		w.report(fields.TrailTo("metadata", "annotations", wellknown.DigestAnnotation), digest)
		return Verdict{Outdated: true, Drifts: w.drifts}
	}
	expected := func(d Drift) bool { return !changed && last.expects(d) }
	return Verdict{Drifts: slices.DeleteFunc(c.find(want, live), expected)}
}

func (c *Checker) find(want *desired.Object, live *unstructured.Unstructured) []Drift {
	kind := want.ID.GroupKind()
	w := walker{
		manager: c.Manager, live: live,
		builtIn: object.BuiltIn(kind.Group) && !object.KeyValue(kind), secret: kind == object.Secret,
	}
	switch {
	case want.WrittenOnce():
	case want.HasUpdater:
		if w.secret { // Its digest does not cover its values.
			w.value(fields.TrailTo("data"), want.Enforced.Object["data"], live.Object["data"], fields.Tree{})
		}
	default:
		w.object(Enforced(want, live, c.Manager).Object, merge.For(kind).SharedList)
		for _, carried := range Carried(want, live, c.Manager) {
			w.drifts = append(w.drifts, Drift{Path: carried.String()})
		}
		for _, entry := range ownership.Predecessors(live, c.Manager, c.Previous) {
			w.drifts = append(w.drifts, Drift{Path: "metadata.managedFields", Manager: entry.Manager, held: entry})
		}
	}
	if len(w.drifts) == 0 {
		w.marks(ownership.RestoreMarks(want.Content, want.Owner, live))
	}
	// Sorting the keys of each map instead would cost every object that has no drift.
	slices.SortStableFunc(w.drifts, func(a, b Drift) int { return strings.Compare(a.Path, b.Path) })
	return w.drifts
}

// Carried returns the labels and annotations that manager alone owns although want, which
// it last applied, lacks them. They are other writers', carried over by a recreation, and
// our next apply would remove them.
func Carried(want *desired.Object, live *unstructured.Unstructured, manager string) (paths []object.Path) {
	if object.Annotation(live, wellknown.DigestAnnotation) != want.Digest {
		return nil
	}
	ours := fields.Applied(live, manager).Child("f:metadata")
	for _, within := range []object.Path{object.Labels, object.Annotations} {
		name := within[len(within)-1].Field
		wanted := object.Map(want.Enforced.Object, "metadata", name)
		for owned := range ours.Child("f:" + name) {
			key, ok := strings.CutPrefix(owned, "f:")
			if !ok || wanted[key] != nil {
				continue
			}
			if at := within.Child(key); !want.Policy.Ignores(at) && fields.OwnsAlone(live, manager, at) {
				paths = append(paths, at)
			}
		}
	}
	return paths
}

func (w *walker) marks(edit ownership.Edit) {
	for _, key := range slices.Sorted(maps.Keys(edit.Labels)) {
		w.report(fields.TrailTo("metadata", "labels", key), object.Label(w.live, key))
	}
	for _, key := range slices.Sorted(maps.Keys(edit.Annotations)) {
		w.report(fields.TrailTo("metadata", "annotations", key), object.Annotation(w.live, key))
	}
	if edit.OwnerReferences != nil {
		w.report(fields.TrailTo("metadata", "ownerReferences"), w.live.GetOwnerReferences())
	}
	for i := range w.drifts {
		w.drifts[i].mark = true
	}
}
