package chart

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/inherit"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// maxWholeNumbers is how many of the values are each tried as an integer.
const maxWholeNumbers = 100

// A replay renders Helm's last revision, in order to give the release what makes the result agree with Helm's.
type replay struct {
	revision
	// manifest holds Helm's objects, with its hooks.
	manifest []*unstructured.Unstructured
}

func (v revision) inherit(ctx context.Context, helms *helmRelease) error {
	manifest, err := v.objectsOf(ctx, helms)
	if err != nil {
		return err
	}
	rel := v.release
	rel.Inherited.Objects = nil
	for _, obj := range manifest {
		rel.Inherited.Objects = append(rel.Inherited.Objects, idOf(obj).String())
	}
	replayed := replay{v, manifest}
	ours, err := replayed.closest(ctx)
	if err == nil {
		ours, err = ours.addReadBack(ctx, replayed.live)
	}
	if err != nil {
		return err
	}
	rel.Integers = ours.release.Integers

	other := v
	other.release = new(*rel)
	other.release.Time = rel.Time.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second)
	again, err := other.keep(ctx, nothingLive)
	if err != nil {
		return err
	}
	sameChart := rel.Digest != ""
	rendered := inherit.FieldsOf(ours.Objects).Without(ours.Values.Fields())
	renderedAgain := inherit.FieldsOf(again.Objects)
	pins, unexplained := inherit.Compare(rendered, renderedAgain, inherit.FieldsOf(manifest), sameChart)
	if sameChart && len(unexplained) > 0 {
		return fmt.Errorf("with Helm's values the chart does not render Helm's manifest, at %s (%d in all): "+
			"run `helm upgrade` with this chart first, or give the chart another version "+
			"to make the take-over an upgrade", unexplained[0], len(unexplained))
	}
	rel.note(ours)
	rel.Pins = pins
	return nil
}

func (v revision) objectsOf(ctx context.Context, helms *helmRelease) ([]*unstructured.Unstructured, error) {
	manifests := []string{helms.Manifest}
	for _, hook := range helms.Hooks {
		manifests = append(manifests, hook.Manifest+"\n")
	}
	objects, err := parseManifests(strings.Join(manifests, "---\n"), "")
	if err != nil {
		return nil, fmt.Errorf("in Helm's manifest, %w", err)
	}
	served, err := v.served(ctx, recent)
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, neverRuns)
	(&execution{revision: v, served: served}).place(objects)
	return objects, nil
}

// live prefers the live object to Helm's manifest, since a person may have rotated a password.
func (r replay) live(ctx context.Context, rendered *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	found, err := r.readOwn(ctx, rendered)
	if found == nil && err == nil {
		return sameIn(r.manifest, rendered), nil
	}
	return found, err
}

// closest returns the output with the choice of integers that is closest to Helm's manifest.
func (r replay) closest(ctx context.Context) (*output, error) {
	numbers, helms := inherit.WholeNumbers(r.values), inherit.FieldsOf(r.manifest)
	best, err := r.with(ctx, *r.release, nil)
	if terminal.Is(err) && len(numbers) > 0 { // A template may compare a value with an integer.
		best, err = r.with(ctx, *r.release, numbers)
	}
	if err != nil {
		return nil, err
	}
	distance := inherit.FieldsOf(best.Objects).Distance(helms)
	for _, path := range numbers[:min(len(numbers), maxWholeNumbers)] {
		if distance == 0 {
			break
		}
		rel := *r.release
		rel.Generated, rel.Fingerprint, rel.Chart = best.Values, best.Fingerprint, r.chartDigest()
		tried, err := r.with(ctx, rel, best.release.Integers.Toggled(path))
		if terminal.Is(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if closer := inherit.FieldsOf(tried.Objects).Distance(helms); closer < distance {
			best, distance = tried, closer
		}
	}
	return best, nil
}

func (r replay) with(ctx context.Context, rel release, integers inherit.Integers) (*output, error) {
	rel.Integers = integers
	r.release = &rel
	return r.keep(ctx, r.live)
}
