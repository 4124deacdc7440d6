package chart

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Helm renders a revision once, before it writes the revision's objects. We render it again and again, and lookup
// then finds what the revision itself has made. This file deals with charts that would trip on that.

// belongsToOwner reports whether obj is in one of the owner's sets, or was until it was released.
func (r *request) belongsToOwner(obj client.Object) bool {
	for _, key := range []string{wellknown.MemberAnnotation, wellknown.ReleasedAnnotation} {
		var proof struct{ Owner string }
		if json.Unmarshal([]byte(obj.GetAnnotations()[key]), &proof) == nil {
			return strings.HasSuffix(proof.Owner, r.ownerKey())
		}
	}
	return false
}

// ownerKey returns how a proof names the owner. With no cluster the owner's kind may be unknown, and is then left out.
func (r *request) ownerKey() string {
	kind := r.owner.GetObjectKind().GroupVersionKind()
	if r.cluster != nil && kind.Empty() {
		kind, _ = apiutil.GVKForObject(r.owner, r.cluster.GetScheme()) // The applier reports an unknown type.
	}
	name := "/" + client.ObjectKeyFromObject(r.owner).String()
	if kind.Empty() {
		return name
	}
	return kind.Group + "/" + kind.Kind + name
}

// owns reports whether a live object is the release's, or is one of Helm's that the release takes over.
func (v revision) owns(live *unstructured.Unstructured) bool {
	return v.belongsToOwner(live) || v.options.TakeOver && v.release.Inherited.has(live)
}

// forgetting returns a revision in which lookup does not find objects either.
func (v revision) forgetting(objects ...*unstructured.Unstructured) revision {
	before := v.forgets
	v.forgets = func(live *unstructured.Unstructured) bool {
		return sameIn(objects, live) != nil || before != nil && before(live)
	}
	return v
}

// sameIn returns the object that has the identity of obj, or nil.
func sameIn(objects []*unstructured.Unstructured, obj *unstructured.Unstructured) *unstructured.Unstructured {
	for _, other := range objects {
		if other.GetName() == obj.GetName() && idOf(other) == idOf(obj) {
			return other
		}
	}
	return nil
}

// executeKeepingOwn deals with a chart that renders an object or a key only if lookup does not find it.
// Under Helm that stays until the next upgrade. Here it would be pruned and created without end.
// So the templates run again as if it were missing, and what they then add is kept as it is live.
func (v revision) executeKeepingOwn(ctx context.Context, source *generated.Source) (*execution, error) {
	e, err := v.executePastInstallChecks(ctx, source)
	if err != nil {
		return nil, err
	}
	incomplete := slices.DeleteFunc(slices.Clone(e.own), e.rendersAllOf)
	if len(incomplete) == 0 {
		return e, nil
	}
	second, err := e.forgetting(incomplete...).execute(ctx, source)
	if terminal.Is(err) { // They are left out for another reason.
		return e, nil
	} else if err != nil {
		return nil, err
	}
	e.lookups = append(e.lookups, second.lookups...)
	for _, live := range incomplete {
		if whenMissing := sameIn(second.objects, live); whenMissing != nil {
			e.keepAsItIs(live, whenMissing)
		}
	}
	return e, nil
}

// executePastInstallChecks deals with a chart that refuses to install over an object that
// exists. For as long as it fails, the own object that it last found counts as missing.
func (v revision) executePastInstallChecks(ctx context.Context, source *generated.Source) (*execution, error) {
	const maxObjects = 20
	e, firstErr := v.execute(ctx, source)
	err := firstErr
	for range maxObjects {
		if !terminal.Is(err) || !v.release.Install || len(e.own) == 0 {
			break
		}
		e, err = e.forgetting(e.own[len(e.own)-1]).execute(ctx, source)
	}
	if terminal.Is(err) {
		return nil, firstErr
	}
	return e, err
}

func (e *execution) rendersAllOf(live *unstructured.Unstructured) bool {
	rendered := sameIn(e.objects, live)
	keys := slices.Collect(maps.Keys(mapAt(live.Object, "data")))
	return rendered != nil && !slices.ContainsFunc(keys, lackedBy(rendered))
}

// lackedBy returns a test for the keys that a Secret or ConfigMap does not have.
func lackedBy(obj *unstructured.Unstructured) func(key string) bool {
	return func(key string) bool {
		_, inData := mapAt(obj.Object, "data")[key]
		_, inStringData := mapAt(obj.Object, "stringData")[key]
		return !inData && !inStringData
	}
}

// keepAsItIs adds to the output what the chart renders only when live is missing, with the data of live.
func (e *execution) keepAsItIs(live, whenMissing *unstructured.Unstructured) {
	rendered := sameIn(e.objects, live)
	isNew := rendered == nil
	if isNew {
		rendered = whenMissing
		e.objects = append(e.objects, rendered)
		rotatesIt := func(r replacement) bool { return r.Object == generated.ObjectOf(live) }
		if !slices.ContainsFunc(e.pending, rotatesIt) {
			apply.CreateOnly(rendered)
		}
	}
	for key, value := range mapAt(live.Object, "data") {
		if !lackedBy(whenMissing)(key) && (isNew || lackedBy(rendered)(key)) {
			delete(mapAt(rendered.Object, "stringData"), key)
			if mapAt(rendered.Object, "data") == nil {
				rendered.Object["data"] = map[string]any{}
			}
			mapAt(rendered.Object, "data")[key] = value
		}
	}
}

// reveal returns whether lookup finds a live object. It notes the object if that is the release's own.
func (e *execution) reveal(live *unstructured.Unstructured) bool {
	if !e.owns(live) {
		return true
	}
	if e.forgets != nil && e.forgets(live) {
		return false
	}
	e.replaceRetired(live)
	return true
}

// noteOwn notes an object that lookup has found by its name.
func (e *execution) noteOwn(live *unstructured.Unstructured) {
	if e.owns(live) && sameIn(e.own, live) == nil {
		e.own = append(e.own, live.DeepCopy()) // Templates may change what they get.
	}
}
