package target

import (
	"context"
	"encoding/json"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/apiserver"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// A Prober asks the server questions that change nothing.
type Prober struct{ cluster *Cluster }

// Prober returns a Prober of the cluster.
func (c *Cluster) Prober() Prober { return Prober{c} }

// DryReplace asks the server what it would store if an object were replaced by whole, which
// has its resourceVersion. It sends a JSON patch, so that an applier never needs the update verb.
func (p Prober) DryReplace(
	ctx context.Context, of *discovery.Resource, whole *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	data, err := json.Marshal([]map[string]any{{"op": "replace", "path": "", "value": whole.Object}})
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: p.cluster.manager.Name, FieldValidation: metav1.FieldValidationStrict}
	return dryWriter(p.cluster).send(ctx, of, whole, types.JSONPatchType, data, options)
}

// DryCreate asks the server what it would store if body were created.
func (p Prober) DryCreate(
	ctx context.Context, of *discovery.Resource, body *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	options := metav1.CreateOptions{
		DryRun:          []string{metav1.DryRunAll},
		FieldManager:    p.cluster.manager.Name,
		FieldValidation: metav1.FieldValidationStrict,
	}
	objects := p.cluster.Dynamic.Resource(of.GroupVersionResource).Namespace(body.GetNamespace())
	created, err := objects.Create(ctx, body, options)
	return created, apiserver.Redact(of, "create", err)
}

// WhoAmI returns the user that requests are made as. Every user may ask that.
func (p Prober) WhoAmI(ctx context.Context) (*authenticationv1.UserInfo, error) {
	question := &unstructured.Unstructured{}
	question.SetGroupVersionKind(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"))
	// A review stores nothing. The dry run says so to those who audit or count requests.
	answer, err := p.cluster.Dynamic.Resource(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews")).
		Create(ctx, question, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return nil, fmt.Errorf("ask which user the operator is: %w", err)
	}
	var review authenticationv1.SelfSubjectReview
	return &review.Status.UserInfo, convert.Into(answer, &review)
}
