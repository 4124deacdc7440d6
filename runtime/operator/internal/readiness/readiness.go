// Package readiness is the readiness check of an operator's rights. An operator that may not list its
// owners would otherwise replace a working one in a rollout, and then do nothing.
package readiness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
)

// A Right is a verb on the objects of a kind.
type Right struct {
	Verb string
	Kind schema.GroupKind
	// Name is empty for all objects.
	Name string
	// Namespaces is empty for all. The right in any of them is enough, since an operator works in those that it can.
	Namespaces []string
}

// Rights asks the API server about the operator's rights at each probe, until it has them all.
// After that a probe sends no request.
type Rights struct {
	Reviews authorization.SelfSubjectAccessReviewInterface
	Mapper  meta.RESTMapper
	Logger  logr.Logger
	// Unconfirmed must not be used once probes have begun.
	Unconfirmed []Right

	mu     sync.Mutex
	logged string
}

// Check is a healthz.Checker.
func (r *Rights) Check(probe *http.Request) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var errs []error
	r.Unconfirmed = slices.DeleteFunc(r.Unconfirmed, func(right Right) bool {
		err := r.confirm(probe.Context(), right)
		errs = append(errs, err)
		return err == nil
	})
	err := errors.Join(errs...)
	// A probe that has timed out leaves the remaining rights to the next probe.
	if err != nil && err.Error() != r.logged && probe.Context().Err() == nil {
		r.logged = err.Error()
		r.Logger.Error(err, "The operator is not ready")
	}
	return err
}

func (r *Rights) confirm(ctx context.Context, right Right) error {
	mapping, err := r.Mapper.RESTMapping(right.Kind)
	if meta.IsNoMatchError(err) { // The controller reports a kind that it cannot do without.
		return nil
	}
	if err != nil {
		return err
	}
	resource, namespaces := mapping.Resource.GroupResource(), right.Namespaces
	where := "in " + strings.Join(namespaces, " or ")
	if len(namespaces) == 0 || mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespaces, where = []string{metav1.NamespaceAll}, "in the whole cluster"
	}
	for _, namespace := range namespaces {
		question := &authorizationv1.SelfSubjectAccessReview{}
		question.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: right.Verb, Group: resource.Group, Resource: resource.Resource,
			Namespace: namespace, Name: right.Name,
		}
		answer, err := r.Reviews.Create(ctx, question, metav1.CreateOptions{})
		if err != nil || answer.Status.Allowed {
			return err
		}
	}
	return fmt.Errorf("it lacks the right to %s %s %s", right.Verb, resource, where)
}
