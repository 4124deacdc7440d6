package chart

import (
	"context"
	"fmt"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/frozen"
)

// A definition is an object in crds/.
type definition struct {
	kind    schema.GroupVersionKind
	key     client.ObjectKey
	defines definedKind
	object  frozen.Object
}

// A definedKind is what a CustomResourceDefinition adds to a cluster. It is zero for any other object.
type definedKind struct {
	schema.GroupKind
	versions   []string
	namespaced bool
}

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

func parseDefinitions(crd helmchart.CRD) ([]*definition, error) {
	objects, err := parseManifests(string(crd.File.Data), "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", crd.Filename, err)
	}
	var definitions []*definition
	for _, obj := range objects {
		definitions = append(definitions, &definition{
			kind: obj.GroupVersionKind(), key: client.ObjectKeyFromObject(obj),
			defines: kindDefinedBy(obj), object: frozen.Freeze(apply.Keep(obj)),
		})
	}
	return definitions, nil
}

func kindDefinedBy(obj *unstructured.Unstructured) (kind definedKind) {
	if obj.GroupVersionKind() != crdKind {
		return kind
	}
	kind.Group, _, _ = unstructured.NestedString(obj.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(obj.Object, "spec", "names", "kind")
	scope, _, _ := unstructured.NestedString(obj.Object, "spec", "scope")
	kind.namespaced = scope == "Namespaced"
	versions, _ := mapAt(obj.Object, "spec")["versions"].([]any)
	for _, version := range versions {
		if name, ok := mapAt(version)["name"].(string); ok && mapAt(version)["served"] == true {
			kind.versions = append(kind.versions, name)
		}
	}
	return kind
}

// missingDefinitions returns those that the cluster lacks. As in Helm, one that exists is left
// alone. So the owner that made it releases it in the next pass, and all owners can use it.
func (r *request) missingDefinitions(ctx context.Context, definitions []*definition) ([]client.Object, error) {
	var missing []client.Object
	for _, d := range definitions {
		live := &metav1.PartialObjectMetadata{}
		live.SetGroupVersionKind(d.kind)
		switch err := r.inputs.Get(ctx, d.key, live); {
		case apierrors.IsNotFound(err):
			missing = append(missing, d.object.Thaw())
		case err != nil:
			return nil, fmt.Errorf("crds/: %w", err)
		}
	}
	return missing, nil
}
