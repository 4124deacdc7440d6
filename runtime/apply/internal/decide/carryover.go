package decide

import (
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8sjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// restartedAt is the only annotation of another writer on a pod template that carries over. Whoever may
// edit an owner can write its record, and must not get to choose what admission does to the pods.
var restartedAt = slices.Concat(object.Path{{Field: "spec"}, {Field: "template"}}, object.Annotations).
	Child("kubectl.kubernetes.io/restartedAt")

// othersKeys lists the keys of the live map at path that are not desired, and not ours alone.
func othersKeys(o Object, at object.Path) []string {
	held, _ := at.Get(o.Live.Object).(map[string]any)
	carried := heldForOthers(o)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(held)), func(key string) bool {
		child := at.Child(key)
		if child.Get(o.Desired.Content.Object) != nil {
			return true
		}
		wasCarried := slices.ContainsFunc(carried, func(p object.Path) bool { return slices.Equal(p, child) })
		return !wasCarried && fields.OwnsAlone(o.Live, o.Set.Manager.Name, child)
	})
}

// heldForOthers returns the labels and annotations that we own only because a recreation carried them over.
func heldForOthers(o Object) []object.Path {
	held := drift.Carried(o.Desired, o.Live, o.Set.Manager.Name)
	if o.CarryOver == nil {
		return held
	}
	add := func(at object.Path) {
		if at.Get(o.Desired.Content.Object) == nil && fields.OwnsAlone(o.Live, o.Set.Manager.Name, at) {
			held = append(held, at)
		}
	}
	for key := range o.CarryOver.Labels {
		add(object.Labels.Child(key))
	}
	for key := range o.CarryOver.Annotations {
		add(object.Annotations.Child(key))
	}
	add(restartedAt)
	return held
}

// isCarried reports whether a label or annotation with this key may carry over.
func isCarried(key string) bool {
	if object.Ours(key) {
		return key == wellknown.RetryAnnotation || object.IsRolloutLabel(key)
	}
	return key != corev1.LastAppliedConfigAnnotation
}

// carriedPaths are the fields whose values a recreated object keeps.
func carriedPaths(want *desired.Object) []object.Path {
	if leavesReplicas(want) {
		return append(slices.Clip(want.Policy.Ignore), object.Replicas)
	}
	return want.Policy.Ignore
}

// carryOver returns what the successor of the live object keeps from it.
func carryOver(o Object) (carry record.CarryOver, err error) {
	others := func(at object.Path) map[string]string {
		entries := map[string]string{}
		for _, key := range othersKeys(o, at) {
			// What no manager owns is the server's, such as the labels that name a Job's UID.
			if isCarried(key) && fields.Owned(o.Live, trails([]object.Path{at.Child(key)})[0]) {
				entries[key], _ = at.Child(key).Get(o.Live.Object).(string)
			}
		}
		return entries
	}
	carry = record.CarryOver{
		Labels:      others(object.Labels),
		Annotations: others(object.Annotations),
		Fields:      map[string]json.RawMessage{},
		WasRead:     o.WasRead,
	}
	for _, at := range carriedPaths(o.Desired) {
		if value := at.Get(o.Live.Object); value != nil {
			if carry.Fields[at.String()], err = json.Marshal(value); err != nil {
				return carry, err
			}
		}
	}
	if o.Desired.ID.GroupKind() == object.StatefulSet {
		var old appsv1.StatefulSet
		err = convert.Into(o.Live, &old)
		carry.Pods = old.Spec.Selector
		carry.Restarts.Template = templateHash(o.Live)
		carry.Restarts.Inputs, carry.Restarts.Reloaded = ReloadedOn(o.Live)
		carry.Restarts.RestartedAt, _ = restartedAt.Get(o.Live.Object).(string)
	}
	return carry, err
}

// replacement returns the desired object with what carries over to it. Whoever may edit the
// owner can write its record, so only what this object's policy would carry over is taken from there.
func replacement(o Object, carry record.CarryOver) *unstructured.Unstructured {
	body := o.Desired.Content.DeepCopy()
	if !o.Desired.Policy.Recreate && !object.KeyValue(o.Desired.ID.GroupKind()) {
		return body
	}
	add := func(within object.Path, entries map[string]string) {
		for key, value := range entries {
			if at := within.Child(key); isCarried(key) && at.Get(body.Object) == nil {
				at.Set(body.Object, value)
			}
		}
	}
	add(object.Labels, carry.Labels)
	add(object.Annotations, carry.Annotations)
	wasRestarted := carry.Restarts.RestartedAt != "" && o.Desired.ID.GroupKind() == object.StatefulSet
	if wasRestarted && restartedAt.Get(body.Object) == nil {
		restartedAt.Set(body.Object, carry.Restarts.RestartedAt)
	}
	for _, at := range carriedPaths(o.Desired) {
		var value any
		err := k8sjson.Unmarshal(carry.Fields[at.String()], &value)
		if err == nil { // It fails only if nothing is stored, since the record has been parsed as JSON.
			at.Set(body.Object, value)
		}
	}
	return body
}

// StillToCarry returns what must stay stored of carry, now that live is up to date. A StatefulSet's
// pods have no owner until its controller has seen it.
func StillToCarry(carry record.CarryOver, live *unstructured.Unstructured) record.CarryOver {
	if seen, _ := object.Map(live.Object, "status")["observedGeneration"].(int64); seen > 0 {
		return record.CarryOver{}
	}
	return record.CarryOver{Pods: carry.Pods}
}
