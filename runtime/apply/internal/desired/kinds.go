package desired

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

func isTyped(obj client.Object) bool {
	_, untyped := obj.(runtime.Unstructured)
	return !untyped
}

// KindOf returns the kind of obj, which is typed or unstructured.
func (b *Builder) KindOf(obj client.Object) (schema.GroupVersionKind, error) {
	if !isTyped(obj) {
		kind := obj.GetObjectKind().GroupVersionKind()
		if kind.Kind == "" || kind.Version == "" {
			return kind, fmt.Errorf("the object %q must have an apiVersion and a kind", obj.GetName())
		}
		return kind, nil
	}
	kind, err := apiutil.GVKForObject(obj, b.Scheme)
	if err != nil {
		return kind, fmt.Errorf("the kind of %T %q is unknown; add its package to the manager's scheme: %w",
			obj, obj.GetName(), err)
	}
	return kind, nil
}

// checkQuantities refuses a quantity that would hang whoever decodes the object, the API server included.
// It knows the quantities of Kubernetes' own kinds, and of the kinds in the scheme.
func (b *Builder) checkQuantities(content *unstructured.Unstructured) error {
	for _, scheme := range []*runtime.Scheme{clientgoscheme.Scheme, b.Scheme} {
		if goType, ok := scheme.AllKnownTypes()[content.GroupVersionKind()]; ok {
			return convert.CheckQuantities(content.Object, goType)
		}
	}
	return nil
}

// AsGiven returns a copy of content in the Go type in which the user gave the object.
func (b *Builder) AsGiven(summary *Summary, content *unstructured.Unstructured) (client.Object, error) {
	if !summary.Typed {
		return content.DeepCopy(), nil
	}
	blank, err := b.Scheme.New(content.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	obj := blank.(client.Object) // The user gave one of this type.
	return obj, convert.Into(content, obj)
}

// definedIn returns the resource under which a CRD among objects will serve kind, or nil.
func (b *Builder) definedIn(objects []client.Object, kind schema.GroupVersionKind) *discovery.Resource {
	for _, obj := range objects {
		// A CRD is named after its group, which rules out most objects cheaply.
		if object.IsNil(obj) || !strings.HasSuffix(obj.GetName(), kind.Group) {
			continue
		}
		if its, _ := b.KindOf(obj); its.GroupKind() != object.CRD {
			continue
		}
		crd, err := convert.ToUnstructured(obj)
		if err != nil {
			continue // Its own entry reports this.
		}
		if defined := resourceOf(crd, kind); defined != nil {
			return defined
		}
	}
	return nil
}

// resourceOf returns the resource under which crd serves kind, or nil if it does not.
func resourceOf(crd *unstructured.Unstructured, kind schema.GroupVersionKind) *discovery.Resource {
	spec := object.Map(crd.Object, "spec")
	names := object.Map(spec, "names")
	serves := func(version map[string]any) bool { return version["name"] == kind.Version && version["served"] == true }
	if spec["group"] != kind.Group || names["kind"] != kind.Kind {
		return nil
	}
	if !slices.ContainsFunc(object.Items(spec["versions"]), serves) {
		return nil
	}
	plural, _ := names["plural"].(string)
	return &discovery.Resource{
		GroupVersionResource: kind.GroupVersion().WithResource(plural),
		Kind:                 kind.Kind,
		Namespaced:           spec["scope"] != "Cluster",
	}
}
