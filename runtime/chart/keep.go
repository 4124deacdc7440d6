package chart

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/inherit"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/scalars"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// An output is the objects of a revision, with the generated values that are in use.
type output struct {
	// The execution is the last. Its objects are the result's.
	*execution
	*generated.Result
	// byPlace are the objects as an earlier release of this package rendered them: with the value of each place.
	byPlace []*unstructured.Unstructured
}

// A liveSource returns the object that is in use in the place of a rendered object, or nil.
type liveSource func(ctx context.Context, rendered *unstructured.Unstructured) (*unstructured.Unstructured, error)

func nothingLive(context.Context, *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return nil, nil
}

// keep renders the revision. It is the only way from templates to objects, and fails if a value in use would be lost.
func (v revision) keep(ctx context.Context, live liveSource) (*output, error) {
	out, rel := &output{}, v.release
	keeper := generated.Keeper{
		Stored: rel.Generated, Fingerprint: rel.Fingerprint, Now: time.Now(),
		Complete: rel.Chart != "", ChartChanged: rel.Chart != v.chartDigest(),
		Supplied: func(text string) bool { return v.supplies(text) || slices.Contains(out.secrets, text) },
	}
	keeper.Render = func(source *generated.Source) (generated.Output, error) {
		e, err := v.executeKeepingOwn(ctx, source)
		if err != nil {
			return generated.Output{}, err
		}
		out.execution = e
		if out.byPlace == nil {
			out.byPlace = e.objects
		}
		return generated.Output{Objects: e.objects, LookedUp: generated.FieldsOf(e.own...)}, nil
	}
	keeper.Live = func(name generated.Object) (*unstructured.Unstructured, error) {
		sought := out.standInFor(name)
		if sought == nil {
			return nil, nil
		}
		found, err := live(ctx, sought)
		if found == nil && err == nil && !keeper.Complete && len(rel.Pins) > 0 {
			found = sought.DeepCopy() // An earlier release kept some of Helm's values in its pins alone.
			rel.Pins.Apply([]*unstructured.Unstructured{found})
		}
		return found, err
	}
	var err error
	out.Result, err = keeper.Keep()
	return out, err
}

// asInstall returns the revision as if it were the first, and had no values on record.
func (v revision) asInstall() revision {
	rel := v.release
	v.release = &release{Revision: 1, Install: true, Time: rel.Time, Integers: rel.Integers, Inherited: rel.Inherited}
	return v
}

// addReadBack is for a release whose values were not on record. The templates make no use of a call
// whose value they read back by lookup, so only an install into an empty namespace shows that value.
func (out *output) addReadBack(ctx context.Context, live liveSource) (*output, error) {
	if len(out.own) == 0 {
		return out, nil
	}
	install := out.asInstall()
	install.forgets = func(*unstructured.Unstructured) bool { return true }
	installed, err := install.keep(ctx, live)
	if terminal.Is(err) { // The values stay in use all the same, for as long as their objects exist.
		return out, nil
	} else if err != nil {
		return nil, err
	}
	values, added := out.Values.WithReadBack(installed.Values, generated.FieldsOf(out.Objects...))
	if !added {
		return out, nil
	}
	again := revision{request: out.request, values: out.values, release: new(*out.release)}
	again.release.Generated, again.release.Chart = values, out.chartDigest()
	whole, err := again.keep(ctx, live)
	if err != nil {
		return nil, err
	}
	whole.release, whole.byPlace, whole.HasNewValues = out.release, out.byPlace, out.HasNewValues
	return whole, nil
}

// standInFor returns the rendered object that has the name, or else an empty object of that name and a rendered kind.
func (out *output) standInFor(name generated.Object) (sought *unstructured.Unstructured) {
	for _, obj := range out.byPlace {
		switch rendered := generated.ObjectOf(obj); {
		case rendered == name:
			return obj
		case rendered.Kind == name.Kind:
			sought = stub(obj.GetKind(), name.Namespace, name.Name)
			sought.SetAPIVersion(obj.GetAPIVersion())
		}
	}
	return sought
}

// readOwn is the [liveSource] of the cluster. It finds only the release's own objects, within the chart's options.
func (v revision) readOwn(
	ctx context.Context, rendered *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	namespace := rendered.GetNamespace()
	if rendered.GetName() == "" || v.checkScope(namespace != "", namespace) != nil {
		return nil, nil //nolint:nilerr // The check of what is written reports it.
	}
	found, err := v.answer(ctx, lookup{kind: rendered.GroupVersionKind(), key: client.ObjectKeyFromObject(rendered)})
	if len(found) == 0 {
		return nil, err
	}
	live := &unstructured.Unstructured{}
	if err := found[0].Into(live); err != nil || !v.owns(live) {
		return nil, err
	}
	return live, nil
}

// supplies reports whether text is one of the owner's values, or holds one that is not short.
func (v revision) supplies(text string) (found bool) {
	scalars.Replace(v.values, func(_ string, value any) any {
		given := fmt.Sprint(value)
		found = found || given == text || len(given) >= shortestSecret && strings.Contains(text, given)
		return value
	})
	return found
}

// note stores the output's values in the release, and gives the objects the values of its pins.
func (rel *release) note(out *output) {
	if rel.Chart == "" {
		rel.Pins = rel.Pins.Rebase(inherit.FieldsOf(out.byPlace), inherit.FieldsOf(out.Objects))
	}
	rel.Pins = rel.Pins.Apply(out.Objects)
	rel.Generated, rel.Fingerprint, rel.Chart = out.Values, out.Fingerprint, out.chartDigest()
}

// markIrreplaceable has the applier keep, for as long as the set's data stays,
// the Secrets that hold a generated value or that the templates read back.
func (out *output) markIrreplaceable() {
	for _, obj := range out.Objects {
		if generated.ObjectOf(obj).IsSecret() && (slices.Contains(out.Holders, obj) || sameIn(out.own, obj) != nil) {
			setAnnotation(obj, wellknown.IrreplaceableAnnotation, "true")
		}
	}
}
