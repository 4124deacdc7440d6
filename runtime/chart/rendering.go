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

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/frozen"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A rendering is an owner's objects, and all that they depend on. It never changes.
type rendering struct {
	objects     []frozen.Object
	definitions []*definition
	// helmSecrets names those of a release that was taken over.
	helmSecrets []string
	// release is what the objects store, and basis what was stored before.
	release, basis []byte

	owner        types.UID
	valuesSum    [sha256.Size]byte
	capabilities *capabilities
	lookups      []lookup
	// renew is when a certificate is due, or zero.
	renew time.Time
}

// answers reports whether r would give the same objects. It reads again what the templates
// looked up, so that those stay inputs of the owner. In a loop that sends no request.
func (last *rendering) answers(ctx context.Context, r *request) bool {
	// As in Helm, the delete hooks are those of the last revision, whatever happens to its inputs in a teardown.
	if r.owner.GetDeletionTimestamp() != nil {
		return true
	}
	if last.valuesSum != r.valuesSum || generated.Due(last.renew, time.Now()) ||
		r.stored != nil && !bytes.Equal(r.stored, last.release) && !bytes.Equal(r.stored, last.basis) {
		return false
	}
	current, err := r.capabilities(ctx, anyAge)
	return err == nil && current == last.capabilities &&
		!slices.ContainsFunc(last.lookups, func(l lookup) bool { return !l.isCurrent(ctx, r) })
}

// render runs the templates. last is the owner's previous rendering, or nil.
func (r *request) render(ctx context.Context, last *rendering) (*rendering, error) {
	var values map[string]any
	if json.Unmarshal(r.values, &values) != nil {
		return nil, terminal.Mark(errors.New("the values are not an object"))
	}
	rel, err := r.loadRelease(ctx, last, values)
	if err != nil {
		return nil, err
	}
	// Values that do not render must not hold up the deletion of a release that has no hook to run.
	if known := rel.Revision > 0 || !r.installed; known && !rel.DeleteHooks && r.owner.GetDeletionTimestamp() != nil {
		return &rendering{owner: r.owner.GetUID()}, nil
	}
	rel.advance(r.owner.GetUID(), r.digestOf(values), r.installed, time.Now())

	out, err := r.executeKeepingOwn(ctx, values, rel)
	if err != nil {
		return nil, err
	}
	rel.Pins = rel.Pins.Apply(out.objects, out.generator.NewCertificate, time.Now())
	rel.DeleteHooks = slices.ContainsFunc(out.objects, runsAtDeletion)
	objects := setPolicy(out.objects, rel)
	objects = append(objects, spareDataHooks(objects, rel)...)
	for _, obj := range objects {
		if err := out.checkWrite(ctx, obj); err != nil {
			return nil, err
		}
	}

	next := &rendering{
		definitions: out.definitions, basis: r.stored, owner: r.owner.GetUID(), valuesSum: r.valuesSum,
		capabilities: out.capabilities, lookups: out.lookups,
		renew: generated.Earlier(out.generator.Used.Renewal(), rel.Pins.Renewal()),
	}
	if rel.Inherited != nil && r.options.TakeOver { // The Secret alone is no permission, since others may edit it.
		rel.Inherited.adopt(objects)
		next.helmSecrets = rel.Inherited.Secrets
	}
	if next.release, err = rel.encode(out.generator.Used); err != nil {
		return nil, terminal.Mark(err)
	}
	key := r.releaseKey()
	for _, obj := range append(objects, releaseSecret(key.Namespace, key.Name, next.release)) {
		next.objects = append(next.objects, frozen.Freeze(obj))
	}
	return next, nil
}

// loadRelease returns a release that the caller may change.
func (r *request) loadRelease(ctx context.Context, last *rendering, values map[string]any) (*release, error) {
	data := r.stored
	if last != nil && (data == nil || bytes.Equal(data, last.basis)) { // The Secret is not written yet, or someone has deleted it.
		data = last.release
	}
	if data == nil {
		return r.firstRelease(ctx, values)
	}
	rel, err := decodeRelease(data)
	if err != nil {
		return nil, terminal.Mark(fmt.Errorf("the Secret %s: %w", r.releaseKey(), err))
	}
	return rel, nil
}
