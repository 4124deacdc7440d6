// Package redact keeps a Secret's values out of errors.
package redact

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Error returns err, the answer to a write of the given kind. For a Secret, the
// server's text may quote values, so only the code, reason and field paths are kept.
func Error(kind schema.GroupKind, err error) error {
	var answer apierrors.APIStatus
	if kind != (schema.GroupKind{Kind: "Secret"}) || !errors.As(err, &answer) {
		return err
	}
	status := answer.Status()
	safe := metav1.Status{Status: status.Status, Code: status.Code, Reason: status.Reason}
	parts := []string{strings.TrimSpace(fmt.Sprintf("the server answered %d %s", status.Code, status.Reason))}
	if status.Details != nil {
		safe.Details = &metav1.StatusDetails{
			Name: status.Details.Name, Kind: status.Details.Kind, RetryAfterSeconds: status.Details.RetryAfterSeconds,
		}
		for _, cause := range status.Details.Causes {
			safe.Details.Causes = append(safe.Details.Causes, metav1.StatusCause{Type: cause.Type, Field: cause.Field})
			if cause.Field != "" {
				parts = append(parts, fmt.Sprintf("%s at %s", cause.Type, cause.Field))
			}
		}
	}
	safe.Message = strings.Join(parts, ", ") + " (its text is withheld for a Secret)"
	return &apierrors.StatusError{ErrStatus: safe}
}
