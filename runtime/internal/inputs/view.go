package inputs

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// Dependents is an applier's view of one owner's dependents.
type Dependents interface {
	// Applied returns the copy of an object that the applier would compare with, or nil if it has none.
	Applied(ctx context.Context, of *discovery.Resource, key client.ObjectKey) (*Object, error)
	// LastContent returns what a missing object held, if the applier has deleted it in order to
	// create it again. Otherwise it returns nil.
	LastContent(ctx context.Context, of *discovery.Resource, key client.ObjectKey) (Content, error)
}

// A view is what a pass has seen of one object.
type view struct {
	// object is the answer to each further read, while current is set. It is nil if there is no such object.
	object  *Object
	current bool
	// version is what a write to the object is locked to: the first resourceVersion that the pass
	// read, advanced by the pass's own writes. It is empty if there was no such object.
	version string
}

// view returns what the pass has seen of an object, and reads it if that is nothing yet.
func (in *Inputs) view(ctx context.Context, of *discovery.Resource, id objectID) (*Object, error) {
	if object, seen := in.seen(id, of.GroupVersionKind()); seen {
		return object, nil
	}
	object, err := in.read(ctx, of, id.key)
	if err != nil {
		return nil, err
	}
	return in.see(id, object), nil
}

func (in *Inputs) read(ctx context.Context, of *discovery.Resource, key client.ObjectKey) (*Object, error) {
	if in.dependents == nil {
		return in.source.get(ctx, of, key, nil)
	}
	applied, err := in.dependents.Applied(ctx, of, key)
	if err != nil {
		return nil, err
	}
	object, err := in.source.get(ctx, of, key, applied)
	if object != nil || err != nil || in.isActing() {
		return object, err
	}
	// A renderer that took the object for missing would make up new values for it.
	last, err := in.dependents.LastContent(ctx, of, key)
	if last == nil {
		return nil, err
	}
	return &Object{Kind: of.GroupVersionKind(), Key: key, Content: last, isLastContent: true}, nil
}

func (in *Inputs) seen(id objectID, kind schema.GroupVersionKind) (object *Object, seen bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	v := in.views[id]
	if v == nil || !v.current || v.object != nil && v.object.Kind != kind {
		return nil, false
	}
	return v.object, true
}

// see notes that the pass has read object, which may be nil, and returns it.
func (in *Inputs) see(id objectID, object *Object) *Object {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.views == nil {
		in.views = map[objectID]*view{}
	}
	v := in.views[id]
	if v == nil {
		v = &view{version: object.GetVersion()}
		in.views[id] = v
	}
	v.object, v.current = object, true
	return object
}

// VersionRead returns the resourceVersion to which a write to an object is locked. That is empty
// if the pass found no such object. read is false if the pass has not asked for it.
func (in *Inputs) VersionRead(kind schema.GroupKind, key client.ObjectKey) (version string, read bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	v := in.views[objectID{kind, key}]
	if v == nil {
		return "", false
	}
	return v.version, true
}

// Wrote tells of the pass's own write, which took an object from one resourceVersion to another.
// An empty version stands for no object. If the answer was lost, both are the version before.
// The next read shows the write, even if no watch does yet.
func (in *Inputs) Wrote(kind schema.GroupKind, key client.ObjectKey, from, to string) {
	in.source.invalidate(kind, key)
	in.mu.Lock()
	defer in.mu.Unlock()
	v := in.views[objectID{kind, key}]
	if v == nil {
		return
	}
	v.current = false
	if v.version == from {
		v.version = to
	}
}

// MarkOutdated says that an object has changed since the pass read it, so a write to it was held back.
func (in *Inputs) MarkOutdated(kind schema.GroupKind, key client.ObjectKey) {
	in.source.invalidate(kind, key)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.outdated = true
}

// Outdated reports whether [Inputs.MarkOutdated] has been called. Another pass then follows at once.
func (in *Inputs) Outdated() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.outdated
}

// JoinDependents returns the view of several appliers. The first that has an object answers.
func JoinDependents(all ...Dependents) Dependents { return joinedDependents(all) }

type joinedDependents []Dependents

func (all joinedDependents) Applied(
	ctx context.Context, of *discovery.Resource, key client.ObjectKey,
) (*Object, error) {
	for _, dependents := range all {
		if object, err := dependents.Applied(ctx, of, key); object != nil || err != nil {
			return object, err
		}
	}
	return nil, nil
}

func (all joinedDependents) LastContent(
	ctx context.Context, of *discovery.Resource, key client.ObjectKey,
) (Content, error) {
	for _, dependents := range all {
		if content, err := dependents.LastContent(ctx, of, key); content != nil || err != nil {
			return content, err
		}
	}
	return nil, nil
}
