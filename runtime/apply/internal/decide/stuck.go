package decide

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// The server keeps some values through an apply that leaves them out.

var (
	clusterIP    = object.Path{{Field: "spec"}, {Field: "clusterIP"}}
	familyPolicy = object.Path{{Field: "spec"}, {Field: "ipFamilyPolicy"}}
	selector     = object.Path{{Field: "spec"}, {Field: "selector"}}
	completions  = object.Path{{Field: "spec"}, {Field: "completions"}}
)

// silentlyRefused returns an error for a change that the server would accept and then not
// make, because it keeps an immutable value that a new object would not get.
func silentlyRefused(o Object) error {
	var stuck *field.Error
	switch o.Desired.ID.GroupKind() {
	case object.Service:
		stuck = changesHeadlessness(o)
	case object.Job:
		stuck = keepsOneCompletion(o)
	}
	if stuck == nil {
		return nil
	}
	return apierrors.NewInvalid(o.Desired.ID.GroupKind(), o.Desired.ID.Name, field.ErrorList{stuck})
}

// changesHeadlessness finds a Service that would keep its clusterIP of None when we stop sending
// that. The server does refuse the reverse, but for some Services by crashing on the request.
func changesHeadlessness(o Object) *field.Error {
	spec, have := object.Map(o.Desired.Enforced.Object, "spec"), clusterIP.Get(o.Live.Object)
	if have == nil || spec["type"] == string(corev1.ServiceTypeExternalName) || o.Desired.Policy.Ignores(clusterIP) {
		return nil
	}
	switch ours, _ := fields.Applied(o.Live, o.Set.Manager.Name).Covers(clusterIP); {
	case have == corev1.ClusterIPNone && ours && spec["clusterIP"] == nil:
		return field.Invalid(field.NewPath("spec", "clusterIP"), "", "a headless Service cannot be given an address")
	case have != corev1.ClusterIPNone && spec["clusterIP"] == corev1.ClusterIPNone:
		return field.Invalid(field.NewPath("spec", "clusterIP"), corev1.ClusterIPNone,
			"a Service that has an address cannot become headless")
	}
	return nil
}

// resetFamilyPolicy has body send the default of a Service's ipFamilyPolicy, where the
// server would keep one that manager stops setting, or that was the default for the Service as it was.
func resetFamilyPolicy(body, live *unstructured.Unstructured, manager string) {
	have, want := object.Map(live.Object, "spec"), object.Map(body.Object, "spec")
	held := familyPolicy.Get(live.Object)
	isService := body.GroupVersionKind().GroupKind() == object.Service
	hasNoAddress := want["type"] == string(corev1.ServiceTypeExternalName)
	if !isService || held == nil || familyPolicy.Get(body.Object) != nil || hasNoAddress {
		return
	}
	headless, selected := have["clusterIP"] == corev1.ClusterIPNone, have["selector"] != nil
	hasOwner := fields.Owned(live, fields.TrailTo("spec", "ipFamilyPolicy"))
	defaulted := held == defaultFamilyPolicy(headless, selected) && !hasOwner
	selected = len(object.Map(want, "selector")) > 0 || selected && !fields.OwnsAlone(live, manager, selector)
	next := defaultFamilyPolicy(headless, selected)
	if held != next && (defaulted || fields.OwnsAlone(live, manager, familyPolicy)) {
		familyPolicy.Set(body.Object, next)
	}
}

func defaultFamilyPolicy(headless, hasSelector bool) string {
	if headless && !hasSelector {
		return string(corev1.IPFamilyPolicyRequireDualStack)
	}
	return string(corev1.IPFamilyPolicySingleStack)
}

// keepsOneCompletion finds a Job whose default of one completion would keep it from running pods in parallel.
func keepsOneCompletion(o Object) *field.Error {
	parallelism, _ := object.Map(o.Desired.Enforced.Object, "spec")["parallelism"].(int64)
	defaulted := completions.Get(o.Live.Object) != nil && !fields.Owned(o.Live, fields.TrailTo("spec", "completions"))
	if parallelism <= 1 || !defaulted || completions.Get(o.Desired.Content.Object) != nil {
		return nil
	}
	return field.Forbidden(field.NewPath("spec", "completions"),
		"it was defaulted to 1 while parallelism was unset, and cannot be removed")
}
