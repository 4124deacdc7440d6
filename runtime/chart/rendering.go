package chart

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/frozen"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/limit"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

const maxRenderTime = time.Minute

var errTooSlow = fmt.Errorf("the templates run for longer than the limit of %s", maxRenderTime)

// renderingTurns has a token for each rendering that is under way in the process. A rendering takes
// several times the memory of its output, so their number must not grow with the number of workers.
var renderingTurns = make(chan struct{}, 4)

// A rendering is an owner's objects, and all that they depend on. It never changes.
type rendering struct {
	objects     []frozen.Object
	definitions []*definition
	// helmSecrets names the Secrets of a release that was taken over.
	helmSecrets []string
	// release is what the objects store, and basis what was stored before.
	release, basis []byte

	valuesSum [sha256.Size]byte
	rotation  string
	served    *discovery.Served
	lookups   []lookup
	// renew is when a certificate is due, or zero.
	renew time.Time
}

// answers reports whether r would give the same objects. It reads again what the templates
// looked up, so that those stay inputs of the owner. In a loop that sends no request.
func (last *rendering) answers(ctx context.Context, r *request) bool {
	// As in Helm, the delete hooks come from the last revision, whatever happens to its inputs in a teardown.
	if r.owner.GetDeletionTimestamp() != nil {
		return true
	}
	storedByOthers := r.stored != nil && !bytes.Equal(r.stored, last.release) && !bytes.Equal(r.stored, last.basis)
	if storedByOthers || last.valuesSum != r.valuesSum || last.rotation != r.rotation {
		return false
	}
	if generated.Due(last.renew, time.Now()) {
		return false
	}
	served, err := r.served(ctx, anyAge)
	return err == nil && served == last.served &&
		!slices.ContainsFunc(last.lookups, func(l lookup) bool { return !l.isCurrent(ctx, r) })
}

// render runs the templates. last is the owner's previous rendering, or nil.
func (r *request) render(ctx context.Context, last *rendering) (*rendering, error) {
	values, err := r.decodeValues()
	if err != nil {
		return nil, terminal.Mark(err)
	}
	rel, err := r.loadRelease(ctx, last, values)
	if err != nil {
		return nil, err
	}
	// Values that do not render must not hold up the deletion of a release that has no hook to run.
	isKnown := rel.Revision > 0 || !r.installed
	if isKnown && !rel.DeleteHooks && r.owner.GetDeletionTimestamp() != nil {
		return &rendering{}, nil
	}
	select {
	case renderingTurns <- struct{}{}:
		defer func() { <-renderingTurns }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return revision{request: r, values: values, release: rel}.render(ctx)
}

func (v revision) render(ctx context.Context) (*rendering, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxRenderTime, errTooSlow)
	defer cancel()
	r, rel := v.request, v.release
	out, err := v.begin(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := out.forApplier(ctx)
	if err != nil {
		return nil, err
	}

	next := &rendering{
		definitions: out.definitions, basis: r.stored, valuesSum: r.valuesSum, rotation: r.rotation,
		served: out.served, lookups: out.lookups, renew: out.Renew,
	}
	if rel.Inherited != nil && r.options.TakeOver { // The Secret alone is no permission, since others may edit it.
		rel.Inherited.adopt(objects)
		next.helmSecrets = rel.Inherited.Secrets
	}
	if next.release, err = rel.encode(); err != nil {
		return nil, terminal.Mark(err)
	}
	for _, obj := range append(objects, releaseSecret(r.releaseKey(), next.release)) {
		next.objects = append(next.objects, frozen.Freeze(obj))
	}
	return next, nil
}

func (r *request) decodeValues() (values map[string]any, err error) {
	if err := limit.CheckJSON(r.encodedValues); err != nil {
		return nil, fmt.Errorf("the values are too large: %w", err)
	}
	if json.Unmarshal(r.encodedValues, &values) != nil {
		return nil, errors.New("the values are not an object")
	}
	return values, nil
}

// loadRelease returns a release that the caller may change.
func (r *request) loadRelease(ctx context.Context, last *rendering, values map[string]any) (*release, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxRenderTime, errTooSlow) // A take-over runs the templates.
	defer cancel()
	data := r.stored
	// The Secret is not written yet, or someone has deleted it.
	if last != nil && (data == nil || bytes.Equal(data, last.basis)) {
		data = last.release
	}
	if data == nil {
		return r.missingRelease(ctx, values)
	}
	rel, err := decodeRelease(r.releaseKey(), data)
	if err != nil {
		return nil, err
	}
	rel.passTo(r.owner.GetUID(), r.tornDown)
	if r.tornDown && last == nil {
		return r.successorOf(ctx, rel)
	}
	return rel, nil
}

// begin brings the release to the revision that the owner asks for, and renders that.
func (v revision) begin(ctx context.Context) (*output, error) {
	rel, live := v.release, liveSource(v.readOwn)
	rotates := v.owner.GetDeletionTimestamp() == nil && rel.noteRotation(v.rotation)
	rel.advance(v.digestOf(v.values), rotates, v.installed, time.Now())
	if rel.lost || rel.renamed {
		if err := v.recallDataHooks(ctx); err != nil {
			return nil, err
		}
	}
	if rotates {
		if err := v.rotate(ctx); err != nil {
			return nil, err
		}
		live = v.readUnrotated
	}
	out, err := v.keep(ctx, live)
	if err == nil && rel.Chart == "" {
		out, err = out.addReadBack(ctx, live)
	}
	if err != nil {
		return nil, err
	}
	rel.note(out)
	rel.dropReplacements(out.pending)
	return out, nil
}

// forApplier returns the objects with the applier's policy, or an error if they may not be written.
func (out *output) forApplier(ctx context.Context) ([]*unstructured.Unstructured, error) {
	rel := out.release
	rel.DeleteHooks = slices.ContainsFunc(out.Objects, runsAtDeletion)
	out.markIrreplaceable()
	allowRecreation(out.Named)
	objects := setPolicy(out.Objects, rel)
	objects = append(objects, spareDataHooks(objects, rel)...)
	for _, obj := range objects {
		if err := out.checkWrite(ctx, obj); err != nil {
			return nil, err
		}
	}
	if rel.lost && out.HasNewValues {
		return objects, out.checkNothingIsOrphaned(ctx, objects)
	}
	return objects, nil
}
