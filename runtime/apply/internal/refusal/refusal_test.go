package refusal_test

import (
	"context"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/refusal"
)

var deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}

func invalid(message string, paths ...string) error {
	var causes field.ErrorList
	for _, path := range paths {
		causes = append(causes, field.Invalid(field.NewPath(path), "", message))
	}
	return apierrors.NewInvalid(deployment, "web", causes)
}

func TestPermanent(t *testing.T) {
	for reason, test := range map[string]struct {
		kind schema.GroupKind
		err  error
		want bool
	}{
		"a built-in kind's validation":   {deployment, invalid("no", "spec"), true},
		"that in a group with a dot":     {schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}, invalid("no", "spec"), true},
		"a definition may change":        {schema.GroupKind{Group: "gateway.networking.k8s.io", Kind: "Gateway"}, invalid("no", "spec"), false},
		"a port may be freed":            {object.Service, invalid("no", "spec"), false},
		"a status may change":            {object.CRD, invalid("no", "status.storedVersions[0]"), false},
		"a webhook may change":           {deployment, invalid(`admission webhook "a.example.com" denied the request`, "spec"), false},
		"a validating policy may change": {deployment, invalid(`ValidatingAdmissionPolicy 'a' with binding 'b' denied request`, ""), false},
		"a mutating policy may change":   {deployment, invalid(`policy 'a' with binding 'b' denied request`, ""), false},
		"rights may be granted":          {deployment, apierrors.NewForbidden(schema.GroupResource{}, "web", errors.New("no")), false},
	} {
		objecttest.Equal(t, reason, refusal.Permanent(test.kind, test.err), test.want)
	}
}

func TestRecurs(t *testing.T) {
	first := invalid("no", "spec.selector", "spec.template")
	for reason, test := range map[string]struct {
		other error
		want  bool
	}{
		"one of the fields":            {invalid("no", "spec.selector"), true},
		"another field":                {invalid("no", "spec.replicas"), false},
		"beside metadata":              {invalid("no", "spec.selector", "metadata.name"), false},
		"beside the whole of metadata": {invalid("no", "spec.selector", "metadata"), true},
		"from a webhook":               {invalid(`admission webhook "a" denied the request`, "spec.selector"), false},
		"in another way":               {apierrors.NewInvalid(deployment, "web", field.ErrorList{field.Required(field.NewPath("spec.selector"), "")}), false},
		"the dry run passed":           {nil, false},
	} {
		objecttest.Equal(t, reason, refusal.Recurs(first, test.other), test.want)
	}
}

func TestQuotaFull(t *testing.T) {
	for amounts, want := range map[string]string{
		"requested: pods=1, used: pods=3, limited: pods=3":                       "pods=1",
		"requested: cpu=1,pods=1, used: cpu=1500m,pods=3, limited: cpu=2,pods=3": "cpu=1,pods=1",
		"requested: pods=1, used: pods=4, limited: pods=3":                       "",
		"requested: cpu=1,pods=1, used: cpu=2500m,pods=3, limited: cpu=2,pods=3": "",
	} {
		err := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", errors.New("exceeded quota: q, "+amounts))
		objecttest.Equal(t, amounts, refusal.QuotaFull(err), want)
	}
}

func TestTimedOut(t *testing.T) {
	for err, want := range map[error]bool{
		context.DeadlineExceeded:           true,
		apierrors.NewTimeoutError("no", 1): true,
		apierrors.NewInternalError(errors.New(`failed calling webhook "a": context deadline exceeded`)): true,
		apierrors.NewInternalError(errors.New(`failed calling webhook "a": connection refused`)):        false,
		context.Canceled: false,
	} {
		objecttest.Equal(t, err.Error(), refusal.TimedOut(err), want)
	}
}

func TestSummaryQuotesNothingFromTheObject(t *testing.T) {
	objecttest.Equal(t, "a webhook's", refusal.Summary(errors.New(`admission webhook "a" denied the request: hunter2`)), `refused by admission webhook "a"`)
	objecttest.Equal(t, "validation's", refusal.Summary(invalid("hunter2", "data")), "")
}
