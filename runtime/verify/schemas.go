package verify

import (
	"fmt"
	"path/filepath"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/vary"
)

// schemaOf is the schema of one version of the owners' kind.
type schemaOf struct {
	schema *vary.Schema
	*vary.Admitter
}

func isDefinition(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind() == apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
}

func (v *verifier) loadSchemas(c *reconciletest.Cluster, documents []document, files []string) error {
	crd, err := v.findDefinition(c, documents, files)
	if err != nil {
		return err
	}
	if crd == nil {
		v.t.Logf("Varying only the name, since no CRD of %s was found", v.controller.For.GVK.Kind)
		return nil
	}
	v.schemas = map[string]schemaOf{}
	for _, version := range crd.Spec.Versions {
		if version.Schema == nil {
			return fmt.Errorf("version %s of the CRD %s has no schema", version.Name, crd.Name)
		}
		admitter, err := vary.NewAdmitter(version.Schema.OpenAPIV3Schema)
		if err != nil {
			return fmt.Errorf("version %s of the CRD %s: %w", version.Name, crd.Name, err)
		}
		v.schemas[version.Name] = schemaOf{version.Schema.OpenAPIV3Schema, admitter}
	}
	return nil
}

// findDefinition returns nil if there is no CRD of the owners' kind, as for one of Kubernetes' own kinds.
func (v *verifier) findDefinition(
	c *reconciletest.Cluster, documents []document, files []string,
) (*apiextensionsv1.CustomResourceDefinition, error) {
	kind := v.controller.For.GVK
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if c != nil {
		mapping, err := c.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return nil, fmt.Errorf("%w: give the cluster the CRD, in reconciletest.Options.CRDPaths", err)
		}
		err = c.Client.Get(v.t.Context(), client.ObjectKey{Name: mapping.Resource.GroupResource().String()}, crd)
		if err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return crd, nil
	}

	for _, d := range append(documents, besides(files, kind.Group)...) {
		group, _, _ := unstructured.NestedString(d.Object, "spec", "group")
		name, _, _ := unstructured.NestedString(d.Object, "spec", "names", "kind")
		if isDefinition(d.Unstructured) && group == kind.Group && name == kind.Kind {
			return crd, convert.Into(d.Unstructured, crd)
		}
	}
	return nil, nil
}

// besides returns the documents of the generated CRDs of a group in the folders of files.
func besides(files []string, group string) (documents []document) {
	for _, file := range files {
		generated, _ := filepath.Glob(filepath.Join(filepath.Dir(file), group+"_*.yaml")) // A group is a valid pattern.
		found, _ := readFiles(generated)                                                  // They are only a guess.
		documents = append(documents, found...)
	}
	return documents
}

// admit returns an owner as a server would store it, or says why it is invalid. The owner may be of any version.
func (v *verifier) admit(owner map[string]any) (map[string]any, error) {
	if v.server != nil {
		return v.server.admit(v.t.Context(), owner)
	}
	version := (&unstructured.Unstructured{Object: owner}).GroupVersionKind().Version
	if schema, known := v.schemas[version]; known {
		return schema.Admit(owner)
	}
	return owner, nil
}
