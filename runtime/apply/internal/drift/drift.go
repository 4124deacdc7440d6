// Package drift says whether a live object is up to date, with no schema and no request.
package drift

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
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
	// Outdated says that the desired object has changed since it was last applied.
	Outdated bool
	// Drifts lists what has changed in the cluster. It is empty if Outdated is set.
	Drifts []Drift
}

// Current reports whether there is nothing to write.
func (v Verdict) Current() bool { return !v.Outdated && len(v.Drifts) == 0 }

// OnlyMarks reports whether restoring our bookkeeping is all there is to write.
func (v Verdict) OnlyMarks() bool { return len(v.Drifts) > 0 && v.Drifts[0].mark }

// A Checker compares objects for one field manager.
type Checker struct {
	Manager  string
	Previous []string
}

// An Answer is what is known of a live object that was as up to date as the server
// will have it. The zero Answer knows nothing.
type Answer struct {
	Desired *object.Outline
	// accepted are differences that an apply does not remove, such as a mutating webhook's.
	accepted []Drift
}

// Accept returns the Answer that live, which the server has just returned for desired, is.
func (c Checker) Accept(desired *object.Desired, live *unstructured.Unstructured) Answer {
	return Answer{desired.Outline, c.find(desired, live)}
}

// Check compares live with desired, overlooking what the last answer about the same
// object showed to be the server's doing. If live is current, it is the next answer.
func (c Checker) Check(desired *object.Desired, live *unstructured.Unstructured, last Answer) (Verdict, Answer) {
	// Only memory tells a Secret's new values from someone else's edit.
	changed := last.Desired != nil && last.Desired.Fingerprint != desired.Fingerprint
	if !desired.WrittenOnce() && (changed || object.Annotation(live, object.DigestAnnotation) != desired.Digest) {
		return Verdict{Outdated: true}, Answer{}
	}
	next := c.Accept(desired, live)
	drifts := slices.DeleteFunc(slices.Clone(next.accepted), func(d Drift) bool {
		return !changed && slices.ContainsFunc(last.accepted, func(accepted Drift) bool {
			return accepted.Path == d.Path && reflect.DeepEqual(accepted.held, d.held)
		})
	})
	return Verdict{Drifts: drifts}, next
}

func (c Checker) find(desired *object.Desired, live *unstructured.Unstructured) []Drift {
	kind := desired.ID.GroupKind()
	w := walker{
		manager: c.Manager, live: live,
		quantities: object.BuiltIn(kind.Group) && !object.KeyValue(kind), secret: kind == object.Secret,
	}
	switch {
	case desired.WrittenOnce():
	case desired.Delegated:
		if w.secret { // Its digest does not cover its values.
			w.value(&place{field: "data"}, desired.Enforced.Object["data"], live.Object["data"], Fields{})
		}
	default:
		w.object(desired.Enforced.Object, merge.For(kind).SharedList)
		for _, path := range Carried(desired, live, c.Manager) {
			w.drifts = append(w.drifts, Drift{Path: object.Spell("metadata."+path[1].Field, path[2].Field)})
		}
		if len(c.Previous) > 0 {
			for _, entry := range live.GetManagedFields() {
				if Foldable(entry, c.Manager, c.Previous) {
					w.drifts = append(w.drifts, Drift{Path: "metadata.managedFields", Manager: entry.Manager, held: entry})
				}
			}
		}
	}
	if len(w.drifts) == 0 {
		w.marks(member.Remark(desired, live))
		for i := range w.drifts {
			w.drifts[i].mark = true
		}
	}
	return w.drifts
}

// Carried returns the labels and annotations that manager alone holds although it last
// applied desired, which lacks them. Those are other writers', which a recreation
// carried over and has yet to hand on.
func Carried(desired *object.Desired, live *unstructured.Unstructured, manager string) (paths []object.Path) {
	if object.Annotation(live, object.DigestAnnotation) != desired.Digest {
		return nil
	}
	metadata := Applied(live, manager).child("f:metadata")
	for _, within := range []object.Path{object.Labels, object.Annotations} {
		field := within[len(within)-1].Field
		wanted := object.Map(desired.Content.Object, "metadata", field)
		for owned := range metadata.child("f:" + field) {
			key, ok := strings.CutPrefix(owned, "f:")
			if !ok || wanted[key] != nil {
				continue
			}
			if path := within.Child(key); !ignored(desired, path) && OwnsAlone(live, manager, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func ignored(desired *object.Desired, path object.Path) bool {
	return slices.ContainsFunc(desired.Policy.Ignore, func(other object.Path) bool { return slices.Equal(other, path) })
}

func (w *walker) marks(edit member.Edit) {
	metadata := &place{field: "metadata"}
	for _, key := range slices.Sorted(maps.Keys(edit.Labels)) {
		w.report(metadata.child("labels").child(key), object.Label(w.live, key))
	}
	for _, key := range slices.Sorted(maps.Keys(edit.Annotations)) {
		w.report(metadata.child("annotations").child(key), object.Annotation(w.live, key))
	}
	if edit.OwnerReferences != nil {
		w.report(metadata.child("ownerReferences"), w.live.GetOwnerReferences())
	}
}
