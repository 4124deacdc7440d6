package write

import (
	"fmt"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/redact"
)

// Redact returns the error of a write with no Secret's value in it. In place of the
// server's text, it says which request failed and who refused it.
func Redact(resource *object.Resource, verb string, err error) error {
	if err == nil || resource.GroupKind() != object.Secret {
		return err
	}
	request := verb + " " + resource.Resource
	if gatekeeper := plan.Gatekeeper(err); gatekeeper != "" {
		request += ", refused by " + gatekeeper
	}
	return fmt.Errorf("%s: %w", request, redact.Error(object.Secret, err))
}
