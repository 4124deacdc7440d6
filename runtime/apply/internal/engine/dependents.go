package engine

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/target"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/tracker"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// inputs returns the inputs of the pass that ctx belongs to or, outside a loop, inputs that ask the server.
func (e *Engine) inputs(ctx context.Context) *inputs.Inputs {
	return pass.From(ctx).InputsFrom(e.server, "")
}

// findInput returns an object of the core group, or nil.
func (e *Engine) findInput(ctx context.Context, id object.ID) (*inputs.Object, error) {
	return e.inputs(ctx).Find(ctx, id.GroupKind().WithVersion("v1"), id.NamespacedName())
}

// findInputs returns the objects of the core group that a read asks for.
func (e *Engine) findInputs(ctx context.Context, read tracker.Read) ([]*inputs.Object, error) {
	if read.Selector != nil {
		query := inputs.Query{Namespace: read.ID.Namespace, Selector: read.Selector}
		return e.inputs(ctx).FindAll(ctx, read.ID.GroupKind().WithVersion("v1"), query)
	}
	found, err := e.findInput(ctx, read.ID)
	if found == nil {
		return nil, err
	}
	return []*inputs.Object{found}, err
}

// versionOf joins the resourceVersions of what a read has found.
func versionOf(found []*inputs.Object) string {
	versions := make([]string, len(found))
	for i, input := range found {
		versions[i] = input.Version
	}
	return strings.Join(versions, " ")
}

func decodeInputs(found []*inputs.Object) (decoded []*unstructured.Unstructured, err error) {
	decoded = make([]*unstructured.Unstructured, len(found))
	for i, input := range found {
		if decoded[i], err = decodeInput(input); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

// decodeInput returns nil for nil.
func decodeInput(input *inputs.Object) (*unstructured.Unstructured, error) {
	if input == nil {
		return nil, nil
	}
	decoded := &unstructured.Unstructured{}
	return decoded, input.Into(decoded)
}

// Dependents returns the view that the owner's handler gets when it reads one of its own dependents.
func (e *Engine) Dependents(owner client.Object) inputs.Dependents { return dependents{e, owner} }

type dependents struct {
	engine *Engine
	owner  client.Object
}

// Applied implements inputs.Dependents.
func (d dependents) Applied(ctx context.Context, of *discovery.Resource, key client.ObjectKey) (*inputs.Object, error) {
	declared := slices.Contains(d.engine.config.Declared, of.GroupVersionKind())
	held, err := d.engine.target.Held(ctx, of, key, declared)
	if held == nil {
		return nil, err
	}
	return &inputs.Object{
		Kind: of.GroupVersionKind(), Key: key, UID: held.UID, Version: held.Version, Content: held,
	}, nil
}

// LastContent implements inputs.Dependents.
func (d dependents) LastContent(
	ctx context.Context, of *discovery.Resource, key client.ObjectKey,
) (inputs.Content, error) {
	id := object.ID{Group: of.Group, Kind: of.Kind, Namespace: key.Namespace, Name: key.Name}
	owner, err := d.engine.identify(d.owner)
	if err != nil {
		return nil, err
	}
	for _, name := range append(d.engine.NamedSets(d.owner), "") {
		set := ownership.NewSet(d.engine.config.Manager, name, owner)
		if content, err := d.lastContentIn(ctx, set, of, id); content != nil || err != nil {
			return content, err
		}
	}
	return nil, nil
}

func (d dependents) lastContentIn(
	ctx context.Context, set ownership.Set, of *discovery.Resource, id object.ID,
) (inputs.Content, error) {
	stored, _ := record.Parse(set, d.owner.GetAnnotations()[set.RecordKey()]) // The pass reports a bad record.
	if !object.KeyValue(id.GroupKind()) {
		if !stored.Recreations[id.Key()].WasRead {
			return nil, nil
		}
		return pass.Recall[inputs.Content](pass.From(ctx).Memory, lastContentKey{id}), nil
	}

	declared := slices.Contains(d.engine.config.Declared, of.GroupVersionKind())
	if !declared && !slices.Contains(stored.Kinds, id.GroupKind()) {
		return nil, nil
	}
	usesNamespace := func(namespace string) bool { return namespace == id.Namespace }
	members, err := d.engine.target.Labelled(ctx, target.Query{Resource: of, Set: &set, Uses: usesNamespace})
	holderKey := client.ObjectKey{Namespace: id.Namespace, Name: holderName(set, id)}
	i := slices.IndexFunc(members, func(member *target.Snapshot) bool { return member.NamespacedName == holderKey })
	if i < 0 {
		return nil, err
	}
	holder, err := members[i].Decode()
	if err != nil || !set.Proves(holder) {
		return nil, err
	}
	return lastContentOf(holder)
}
