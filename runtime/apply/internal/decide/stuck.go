package decide

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

var (
	clusterIP   = object.Path{{Field: "spec"}, {Field: "clusterIP"}}
	completions = object.Path{{Field: "spec"}, {Field: "completions"}}
)

// silentlyRefused returns an error for a change that the server would accept and then not
// make, because it keeps an immutable value that a new object would not get.
func silentlyRefused(o Object) error {
	var stuck *field.Error
	switch o.Desired.ID.GroupKind() {
	case object.Service:
		stuck = staysHeadless(o)
	case object.Job:
		stuck = keepsOneCompletion(o)
	}
	if stuck == nil {
		return nil
	}
	return apierrors.NewInvalid(o.Desired.ID.GroupKind(), o.Desired.ID.Name, field.ErrorList{stuck})
}

// staysHeadless finds a Service that would keep its clusterIP of None when we stop sending that.
func staysHeadless(o Object) *field.Error {
	if clusterIP.Get(o.Live.Object) != corev1.ClusterIPNone || o.Desired.Policy.Ignores(clusterIP) {
		return nil
	}
	spec := object.Map(o.Desired.Enforced.Object, "spec")
	if ours, _ := fields.Applied(o.Live, o.Set.Manager.Name).Covers(clusterIP); !ours || spec["clusterIP"] != nil || spec["type"] == string(corev1.ServiceTypeExternalName) {
		return nil
	}
	return field.Invalid(field.NewPath("spec", "clusterIP"), "", "a headless Service cannot be given an address")
}

// keepsOneCompletion finds a Job whose default of one completion would keep it from running pods in parallel.
func keepsOneCompletion(o Object) *field.Error {
	parallelism, _ := object.Map(o.Desired.Enforced.Object, "spec")["parallelism"].(int64)
	defaulted := completions.Get(o.Live.Object) != nil && !fields.Owned(o.Live, fields.TrailTo("spec", "completions"))
	if parallelism <= 1 || !defaulted || completions.Get(o.Desired.Content.Object) != nil {
		return nil
	}
	return field.Forbidden(field.NewPath("spec", "completions"), "it was defaulted to 1 while parallelism was unset, and cannot be removed")
}
