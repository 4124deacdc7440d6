package engine

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/decide"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// What must carry over to a recreated object is stored before the old one is deleted: in the
// set's record, or for a ConfigMap or Secret in a holder, a short-lived member of the same
// kind. Nothing from a Secret may be stored on its owner, and data may not fit there.

// The keys in a holder's data.
const (
	carryOverDataKey = "carry-over"
	// lastContentDataKey has the whole of the old object, if the handler reads that.
	lastContentDataKey = "last-content"
)

// A lastContentKey finds the old object of any other kind in the owner's memory. The record cannot
// have it: the owner's readers would see it, and the owner's editors could forge it.
type lastContentKey struct{ id object.ID }

func holderName(set ownership.Set, id object.ID) string {
	return "carry-over-" + object.Hash(set.Hash, id.Name)
}

// lastContent returns a live object as JSON, without the metadata that only the server sets.
func lastContent(live *unstructured.Unstructured) (inputs.JSON, error) {
	last := live.DeepCopy()
	last.SetManagedFields(nil)
	last.SetResourceVersion("")
	return json.Marshal(last.Object)
}

// lastContentOf returns the old object that a holder has, or nil.
func lastContentOf(holder *unstructured.Unstructured) (inputs.Content, error) {
	encoded, _ := object.Map(holder.Object, binaryField(holder.GetKind()))[lastContentDataKey].(string)
	if encoded == "" {
		return nil, nil
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	return inputs.JSON(data), err
}

// carriedTo returns the object whose carry-over live holds, or the zero ID.
func carriedTo(live *unstructured.Unstructured) object.ID {
	id := object.IDOf(live)
	id.Name = object.Annotation(live, wellknown.CarryOverAnnotation)
	if id.Name == "" || !object.KeyValue(id.GroupKind()) {
		return object.ID{}
	}
	return id
}

// newHolder returns the holder for a desired object, and needed for as long as that is. last may be nil.
func newHolder(
	set ownership.Set, want *desired.Summary, carry record.CarryOver, last inputs.JSON,
) (*unstructured.Unstructured, error) {
	id := want.ID
	data, err := json.Marshal(carry)
	if err != nil {
		return nil, err
	}
	entries := map[string]any{carryOverDataKey: base64.StdEncoding.EncodeToString(data)}
	if last != nil {
		entries[lastContentDataKey] = base64.StdEncoding.EncodeToString(last)
	}
	holder := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": id.Kind, binaryField(id.Kind): entries,
	}}
	holder.SetNamespace(id.Namespace)
	holder.SetName(holderName(set, id))
	object.Annotate(holder, wellknown.CarryOverAnnotation, id.Name)
	if want.NeededBy != "" {
		object.Annotate(holder, wellknown.NeededByAnnotation, string(want.NeededBy))
	}
	return holder, set.Mark(holder, want.NeededBy != "")
}

func binaryField(kind string) string {
	if kind == object.Secret.Kind {
		return "data"
	}
	return "binaryData"
}

func readHolder(holder *unstructured.Unstructured) (carry record.CarryOver, err error) {
	encoded, _ := object.Map(holder.Object, binaryField(holder.GetKind()))[carryOverDataKey].(string)
	if json.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))).Decode(&carry) != nil {
		// The decoder's error could quote a Secret.
		return carry, fmt.Errorf("%s cannot be read: delete it", object.IDOf(holder))
	}
	return carry, nil
}

// attachCarryOvers gives each desired object that is being recreated what was stored for it.
func (m *members) attachCarryOvers(stored *record.Record, holders []*unstructured.Unstructured) error {
	attach := func(id object.ID, carry record.CarryOver, holder *unstructured.Unstructured) error {
		it := m.byID[id]
		if it == nil || it.entry.Summary == nil {
			return nil
		}
		err := m.open(it)
		if err == nil {
			it.work.carryOver, it.work.holder = &carry, holder
		}
		return err
	}
	var errs []error
	for key, carry := range stored.Recreations {
		if id, _ := object.ParseKey(key); !object.KeyValue(id.GroupKind()) {
			errs = append(errs, attach(id, carry, nil))
		}
	}
	for _, holder := range holders {
		carry, err := readHolder(holder)
		errs = append(errs, err, attach(carriedTo(holder), carry, holder))
	}
	return errors.Join(errs...)
}

// storeCarryOver makes carry what is stored for the item, which is about to be deleted.
func (e *execution) storeCarryOver(ctx context.Context, carry record.CarryOver) error {
	if err := e.setCarryOver(ctx, carry); err != nil {
		return err
	}
	e.recreating, e.work.carryOver, e.object.CarryOver = true, &carry, &carry
	return nil
}

// finishRecreation drops what is stored for an item that is now up to date.
func (e *execution) finishRecreation(ctx context.Context) error {
	if e.object.Live == nil {
		return nil
	}
	return e.setCarryOver(ctx, decide.StillToCarry(*e.object.CarryOver, e.object.Live))
}

func (e *execution) setCarryOver(ctx context.Context, carry record.CarryOver) error {
	it, id := e.item, e.item.entry.ID
	var last inputs.JSON
	if carry.WasRead {
		var err error
		if last, err = lastContent(e.object.Live); err != nil {
			return err
		}
	}
	if !object.KeyValue(id.GroupKind()) {
		rememberLastContent(pass.From(ctx).Memory, id, last)
		store := func(stored *record.Record) { stored.SetRecreation(id.Key(), carry) }
		return e.inventory.Update(ctx, carry.Pods != nil, store)
	}
	if e.work.holder != nil && carry.Empty() {
		_, err := e.executor.Delete(ctx, it.resource, e.work.holder, metav1.DeletePropagationBackground)
		if err == nil {
			e.work.holder = nil
		}
		return err
	}
	holder, err := newHolder(e.memory.Set, it.summary(), carry, last)
	switch old := e.work.holder; {
	case err != nil || carry.Empty():
		return err
	case old == nil:
		holder, err = e.executor.Create(ctx, it.resource, holder)
	default:
		holder.SetResourceVersion(old.GetResourceVersion())
		holder, err = e.executor.Apply(ctx, it.resource, old, holder)
	}
	if err == nil {
		e.work.holder = holder
	}
	return err
}

func rememberLastContent(memory pass.Memory, id object.ID, last inputs.JSON) {
	if last == nil {
		memory.Delete(lastContentKey{id})
	} else {
		memory.Store(lastContentKey{id}, last)
	}
}

// abandonRecreations drops what is stored for objects that left the set while they were being recreated.
func (p pruner) abandonRecreations(ctx context.Context) error {
	for key, carry := range p.inventory.Record.Recreations {
		id, _ := object.ParseKey(key)
		it := p.members.byID[id]
		switch {
		case it != nil && !it.isCandidate():
			continue
		case it != nil && it.uid() != "": // Its pods are dealt with when it has gone, which wakes the owner.
			*p.unfinished = *p.unfinished || carry.Pods != nil
			continue
		case carry.Pods != nil && id.GroupKind() == object.StatefulSet && p.cascade == ownership.CascadeDelete:
			if err := p.deleteStrandedPods(ctx, id, carry.Pods); err != nil {
				return fmt.Errorf("delete the pods that %s left behind: %w", id, err)
			}
		}
		p.inventory.Record.SetRecreation(key, record.CarryOver{})
	}
	return nil
}

func (p pruner) deleteStrandedPods(ctx context.Context, id object.ID, selector *metav1.LabelSelector) error {
	dependents := p.engine.target
	if successor, err := dependents.FetchMetadata(ctx, id); successor != nil || err != nil {
		return err // It was released, and has the pods.
	}
	leave := func(cause error) error {
		p.effects.warn("PodsLeft", fmt.Sprintf("the pods of %s may be left with no owner: %v", id, cause))
		return nil
	}
	if !p.memory.Set.MayRefer(id) { // Only the record names them, and the owner's editors can write that.
		return leave(errors.New("they are not in the owner's namespace"))
	}
	pods, err := dependents.Served(ctx, object.Pod.WithVersion("v1"))
	if err != nil {
		return err
	}
	found, err := dependents.Select(ctx, pods, id.Namespace, selector)
	for _, snapshot := range found {
		var pod *unstructured.Unstructured
		if pod, err = snapshot.Decode(); err == nil && decide.Stranded(id, pod) {
			if err = p.confirmOwner(ctx, p.observed); err == nil {
				_, err = p.executor.Delete(ctx, pods, pod, metav1.DeletePropagationBackground)
			}
		}
		if err != nil {
			break
		}
	}
	if apierrors.IsForbidden(err) { // An operator with no rights on pods must still be able to let its owner go.
		return leave(err)
	}
	return err
}
