// Package refusal reads the errors with which the API server refuses a write.
package refusal

import (
	"context"
	"errors"
	"net"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

var admission = regexp.MustCompile(`admission webhook "[\w.-]+"|(ValidatingAdmissionPolicy|policy) '[\w.-]+'`)

// Admission names the webhook or admission policy that err came from, or returns "".
func Admission(err error) string { return admission.FindString(err.Error()) }

// Summary returns the part of err's text that this package reads, which quotes nothing from the object.
func Summary(err error) string {
	switch {
	case Admission(err) != "":
		return "refused by " + Admission(err)
	case TimedOut(err):
		return deadlineExceeded
	}
	return exceededQuota.FindString(err.Error())
}

func causes(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

func concerns(err error, prefix string) bool {
	isBelow := func(cause metav1.StatusCause) bool { return strings.HasPrefix(cause.Field, prefix) }
	return slices.ContainsFunc(causes(err), isBelow)
}

// Invalid reports whether err says that the object is not valid.
func Invalid(err error) bool { return apierrors.IsInvalid(err) || repeatsNodePort(err) }

// repeatsNodePort recognises a fault that the server finds before it validates, and reports as its own.
func repeatsNodePort(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "duplicate nodePort")
}

// InvalidFields returns the causes of err if it is the server's own validation of fields
// outside metadata, which is how an immutable field shows. Otherwise it returns nil.
func InvalidFields(err error) []metav1.StatusCause {
	switch {
	case repeatsNodePort(err):
		return []metav1.StatusCause{{Type: metav1.CauseTypeFieldValueDuplicate, Field: "spec.ports"}}
	// Only with the dot: Kubernetes 1.30 blames "metadata" as a whole for a change to a Pod's QoS class.
	case !apierrors.IsInvalid(err) || Admission(err) != "" || concerns(err, "metadata."):
		return nil
	}
	return causes(err)
}

// Recurs reports whether other rejects a field that err does, in the same way. It need not reject
// them all: err may also be about another writer's fields, or about defaults.
func Recurs(err, other error) bool {
	again := InvalidFields(other)
	return slices.ContainsFunc(InvalidFields(err), func(cause metav1.StatusCause) bool {
		isSame := func(c metav1.StatusCause) bool { return c.Field == cause.Field && c.Type == cause.Type }
		return slices.ContainsFunc(again, isSame)
	})
}

// Permanent reports whether nothing but another desired object can change the answer err.
func Permanent(kind schema.GroupKind, err error) bool {
	// A definition, a policy or a status may change, a port or an address may be freed,
	// and a Pod is validated together with what admission plugins add to it.
	return apierrors.IsInvalid(err) && object.BuiltIn(kind.Group) && Admission(err) == "" &&
		kind != object.Service && kind != object.Pod && !concerns(err, "status")
}

// OfContent reports whether the server's own validation has found the object invalid, and not for what
// others hold, such as a node port, or for its status.
func OfContent(err error) bool {
	return Invalid(err) && Admission(err) == "" && !concerns(err, "status") &&
		!strings.Contains(err.Error(), "allocate")
}

// WebhookUnreachable reports whether the server could not get an answer from an admission webhook.
func WebhookUnreachable(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
}

// Stale reports whether err says that a write was locked to a state which the object has left.
func Stale(err error) bool { return apierrors.IsConflict(err) || concerns(err, "metadata.uid") }

var deadlineExceeded = context.DeadlineExceeded.Error()

// TimedOut reports whether a request, or a webhook that the server called for it, got no answer in time.
func TimedOut(err error) bool {
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return true
	}
	// The server reports a webhook's time-out as an internal error, with only the text to tell by.
	return apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) ||
		strings.Contains(err.Error(), deadlineExceeded) || strings.Contains(err.Error(), "Client.Timeout exceeded")
}

var exceededQuota = regexp.MustCompile(`exceeded quota: [\w.-]+, requested: (\S+), used: (\S+), limited: ([^\s:]+)`)

// QuotaFull returns what a refused create asked of a quota, if that is full and not overdrawn. Otherwise it returns "".
func QuotaFull(err error) (requested string) {
	if !apierrors.IsForbidden(err) {
		return ""
	}
	match := exceededQuota.FindStringSubmatch(err.Error())
	if match == nil || !slices.EqualFunc(strings.Split(match[2], ","), strings.Split(match[3], ","), atMost) {
		return ""
	}
	return match[1]
}

// atMost compares two amounts of the form "pods=3".
func atMost(amount, limit string) bool {
	parse := func(text string) (resource.Quantity, error) {
		return resource.ParseQuantity(text[strings.Index(text, "=")+1:])
	}
	a, errA := parse(amount)
	b, errB := parse(limit)
	return errA == nil && errB == nil && a.Cmp(b) <= 0
}
