package redact_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/redact"
)

func TestOnlyASecretsErrorLosesItsText(t *testing.T) {
	secret := schema.GroupKind{Kind: "Secret"}
	answer := fmt.Errorf("wrapped: %w", apierrors.NewInvalid(secret, "s", field.ErrorList{field.Invalid(field.NewPath("data", "key"), "hunter2", "bad")}))

	got := redact.Error(secret, answer)
	if whole := fmt.Sprintf("%v %+v", got, got.(apierrors.APIStatus).Status().Details); strings.Contains(whole, "hunter2") {
		t.Errorf("the value is in %s", whole)
	}
	if !apierrors.IsInvalid(got) || !strings.Contains(got.Error(), "data.key") {
		t.Errorf("got %v, want it to keep reason and path", got)
	}
	if got := redact.Error(schema.GroupKind{Kind: "ConfigMap"}, answer); got.Error() != answer.Error() {
		t.Errorf("a ConfigMap's error became %v", got)
	}
}
