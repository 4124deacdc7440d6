package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// recreate replaces an object whose update the server refused with cause, if policy
// allows it, nothing is lost by it and nothing else will do. certain says that cause is
// known to be about an immutable field.
func recreate(o Object, cause error, certain bool) Step {
	objection := mayRecreate(o)
	if objection == nil && tiers[o.Desired.ID.GroupKind()] == bindingTier {
		if o.History.Self == nil {
			return ask(WhoAmI)
		}
		objection = checkNotOwnBinding(o.Live, *o.History.Self)
	}
	if objection != nil {
		return refuse(fmt.Errorf("%w; it is not recreated, because %w", cause, objection))
	}
	carry, err := carryOver(o)
	if err != nil {
		return refuse(err)
	}
	body := replacement(o, carry)
	if !certain {
		if step, proven := proveImmutable(o, cause, body); !proven {
			return step
		}
	}
	if step, proven := proveCreatable(o, cause, body); !proven {
		return step
	}
	step := destroy(Recreate)
	step.CarryOver = carry
	if o.Desired.ID.GroupKind() != object.StatefulSet {
		return step
	}
	switch answer := o.History.dryRun(CheckSuccessor, "successor", body.DeepCopy); {
	case !answer.answered:
		return answer.probe
	case answer.err != nil:
		return refuse(fmt.Errorf("it is left as it is, because %w", answer.err))
	}
	step.Propagation = metav1.DeletePropagationOrphan // Its successor adopts its pods and claims.
	return step
}

// mayRecreate returns nil if policy allows replacing the live object, and otherwise why not.
func mayRecreate(o Object) error {
	kind, policy := o.Desired.ID.GroupKind(), *o.Desired.Policy
	switch {
	case policy.Keep || ownership.LivePolicy(o.Live).Keep:
		return errors.New("it is marked Keep")
	case !policy.Recreate && !object.KeyValue(kind):
		return errors.New("it is not marked Recreate")
	case kind == object.StatefulSet:
		return checkStatefulSet(o.Live, o.Desired)
	case object.OutlivesSet(o.Live, policy):
		return errors.New("it holds data and is not marked Disposable")
	case policy.Recreate:
		return nil
	}
	if len(drift.Filled(o.Desired, o.Live, o.Set.Manager.Name)) > 0 {
		return errors.New("the values that another writer has filled in would be lost, and it is not marked Recreate")
	}
	for _, name := range object.DataFields {
		if keys := othersKeys(o, object.Path{{Field: name}}); len(keys) > 0 {
			return fmt.Errorf("another writer's keys %q would be lost, and it is not marked Recreate", keys)
		}
	}
	return nil
}

// proveImmutable has the server show that no write at all can turn the live object into body.
func proveImmutable(o Object, cause error, body *unstructured.Unstructured) (step Step, proven bool) {
	whole := body.DeepCopy()
	if err := merge.ForUpdate(o.Live, whole); err != nil {
		return refuse(err), false
	}
	// If the whole object passes, the apply failed over somebody else's field.
	switch answer := o.History.dryRun(DryReplace, "whole", whole.DeepCopy); {
	case !answer.answered:
		return answer.probe, false
	case !refusal.Recurs(cause, answer.err):
		return inconclusive(cause, answer.err), false
	}
	// If the object does not pass as it is, the fault is not in what we changed.
	switch answer := o.History.dryRun(DryReplace, "unchanged", o.Live.DeepCopy); {
	case !answer.answered:
		return answer.probe, false
	case answer.err != nil:
		return inconclusive(cause, answer.err), false
	}
	return Step{}, true
}

// proveCreatable has the server show that only the live object stands in the way of creating body.
func proveCreatable(o Object, cause error, body *unstructured.Unstructured) (step Step, proven bool) {
	answer := o.History.dryRun(DryCreate, "create", func() *unstructured.Unstructured {
		return withoutAllocationsOf(o.Live, body)
	})
	switch {
	case !answer.answered:
		return answer.probe, false
	case apierrors.IsAlreadyExists(answer.err): // The name is checked last, so all else is in order.
		return Step{}, true
	case refusal.QuotaFull(answer.err) == "":
		return inconclusive(cause, answer.err), false
	}
	// Quota is checked last but for the name. The old object frees enough if it asks for as much.
	old := o.History.dryRun(DryCreate, "create the old one", func() *unstructured.Unstructured {
		again := withoutAllocationsOf(o.Live, o.Live)
		again.SetUID("")
		again.SetResourceVersion("")
		return again
	})
	switch {
	case !old.answered:
		return old.probe, false
	case refusal.QuotaFull(old.err) != refusal.QuotaFull(answer.err):
		return inconclusive(cause, answer.err), false
	}
	return Step{}, true
}

// withoutAllocationsOf returns a copy of body that does not ask for what the server has
// given to old alone: a Service's ports and address, or a Job's selector.
func withoutAllocationsOf(old, body *unstructured.Unstructured) *unstructured.Unstructured {
	body = body.DeepCopy()
	held, spec := object.Map(old.Object, "spec"), object.Map(body.Object, "spec")
	switch body.GroupVersionKind().GroupKind() {
	case object.Job:
		if spec["manualSelector"] != true && spec["selector"] != nil {
			spec["manualSelector"] = true
		}
	case object.Service:
		ports := []any{held["healthCheckNodePort"]}
		for _, port := range object.Items(held["ports"]) {
			ports = append(ports, port["nodePort"])
		}
		for _, port := range object.Items(spec["ports"]) {
			if slices.Contains(ports, port["nodePort"]) {
				delete(port, "nodePort")
			}
		}
		if slices.Contains(ports, spec["healthCheckNodePort"]) {
			delete(spec, "healthCheckNodePort")
		}
		if spec["clusterIP"] == held["clusterIP"] && spec["clusterIP"] != corev1.ClusterIPNone {
			delete(spec, "clusterIP")
			delete(spec, "clusterIPs")
		}
	}
	return body
}

// inconclusive puts the dry run's error in the chain, since whether to try again depends on it.
func inconclusive(cause, dryRun error) Step {
	if dryRun == nil || dryRun.Error() == cause.Error() {
		return refuse(cause)
	}
	return refuse(fmt.Errorf("%s; it is left as it is, because a dry run failed: %w", cause.Error(), dryRun))
}

// checkNotOwnBinding refuses a binding that the applier might need in order to create its successor.
func checkNotOwnBinding(live *unstructured.Unstructured, self authenticationv1.UserInfo) error {
	const superusers = "system:masters"
	isSelf := func(subject map[string]any) bool {
		switch name := object.Name(subject); subject["kind"] {
		case rbacv1.GroupKind:
			return slices.Contains(self.Groups, name)
		case rbacv1.ServiceAccountKind:
			namespace, _ := subject["namespace"].(string)
			return self.Username == "system:serviceaccount:"+cmp.Or(namespace, live.GetNamespace())+":"+name
		default:
			return self.Username == name
		}
	}
	if slices.ContainsFunc(object.Items(live.Object["subjects"]), isSelf) && !slices.Contains(self.Groups, superusers) {
		return errors.New("it grants the operator's own rights, which it could need to create the new binding: " +
			"give that another name")
	}
	return nil
}
