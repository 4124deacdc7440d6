package chart

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// RotateAnnotation on an owner makes the release's generated values anew, once for each text that it is set to.
const RotateAnnotation = wellknown.RotateAnnotation

// maxRotations is how many texts of the annotation a release remembers.
const maxRotations = 100

// A replacement hides a retired value from lookup until its successor is written.
// Without it, a chart that reads its password back would never get a new one.
type replacement struct {
	generated.Field
	// Retired is the hash of the field's text before the rotation.
	Retired string `json:"retired"`
	Text    []byte `json:"text"`
}

func shortHash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// noteRotation notes the owner's annotation, and reports whether it asks for a rotation. It does not if
// the release is new or lost, or if an earlier release of this package stored it: the request may be an old one.
func (rel *release) noteRotation(request string) bool {
	if request == "" || slices.Contains(rel.Rotations, shortHash(request)) {
		return false
	}
	rel.Rotations = append(rel.Rotations, shortHash(request))
	rel.Rotations = rel.Rotations[max(0, len(rel.Rotations)-maxRotations):]
	return rel.Chart != ""
}

// isWrittenAgain is false for a hook that no upgrade runs. A rotation cannot reach the values that it holds.
func isWrittenAgain(obj *unstructured.Unstructured) bool {
	phases := phasesOf(obj)
	return !isHook(obj) || slices.Contains(phases, apply.PreUpgrade) || slices.Contains(phases, apply.PostUpgrade)
}

// readUnrotated is the [liveSource] of a rotation.
func (v revision) readUnrotated(
	ctx context.Context, obj *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	if isWrittenAgain(obj) {
		return nil, nil
	}
	return v.readOwn(ctx, obj)
}

// rotate gives the release the values of an install into an empty namespace.
func (v revision) rotate(ctx context.Context) error {
	install := v.asInstall()
	install.forgets = isWrittenAgain
	out, err := install.keep(ctx, v.readUnrotated)
	if err != nil {
		return err
	}
	rel := v.release
	rel.Generated, rel.Fingerprint, rel.Chart, rel.Replacements = out.Values, "", v.chartDigest(), nil
	for _, obj := range out.Holders {
		live, err := v.readOwn(ctx, obj)
		if err != nil {
			return err
		}
		if live != nil && isWrittenAgain(obj) {
			rel.Replacements = append(rel.Replacements, replacementsFor(live, obj, out.Values.Fields())...)
		}
	}
	return nil
}

func replacementsFor(live, rotated *unstructured.Unstructured, inUse []generated.Field) (all []replacement) {
	before, after := generated.FieldsOf(live), generated.FieldsOf(rotated)
	for _, field := range inUse {
		if text, ok := before[field]; ok && text != after[field] {
			all = append(all, replacement{Field: field, Retired: shortHash(text), Text: []byte(after[field])})
		}
	}
	return all
}

// replaceRetired edits an object that lookup has found.
func (e *execution) replaceRetired(live *unstructured.Unstructured) {
	if len(e.release.Replacements) == 0 {
		return
	}
	generated.Edit(live, func(field generated.Field, text string) string {
		for _, r := range e.release.Replacements {
			if r.Field == field && r.Retired == shortHash(text) {
				e.pending = append(e.pending, r)
				return string(r.Text)
			}
		}
		return text
	})
}

// dropReplacements drops those that lookup no longer needs.
func (rel *release) dropReplacements(pending []replacement) {
	rel.Replacements = slices.DeleteFunc(rel.Replacements, func(r replacement) bool {
		return !slices.ContainsFunc(pending, func(other replacement) bool { return other.Field == r.Field })
	})
}
