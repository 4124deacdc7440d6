package reconcile_test

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Widget is the kind that most tests use.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              WidgetSpec   `json:"spec"`
	Status            WidgetStatus `json:"status"`
}

type WidgetSpec struct {
	Period metav1.Duration   `json:"period,omitzero"`
	CPU    resource.Quantity `json:"cpu,omitzero"`
	Secret string            `json:"secret,omitempty"`
}

type WidgetStatus struct {
	// Count is required by the schema.
	Count      int                `json:"count"`
	Note       string             `json:"note,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	out.Spec.CPU = w.Spec.CPU.DeepCopy()
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &out
}

type (
	// Plain has no status subresource.
	Plain struct{ Widget }
	// Late is not installed at first.
	Late struct{ Widget }
	// Absent is never installed.
	Absent struct{ Widget }
	// Stranger is not in the scheme.
	Stranger struct{ Widget }
)

func (p *Plain) DeepCopyObject() runtime.Object { return &Plain{*p.Widget.DeepCopyObject().(*Widget)} }
func (l *Late) DeepCopyObject() runtime.Object  { return &Late{*l.Widget.DeepCopyObject().(*Widget)} }

type list[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

func (l *list[T]) DeepCopyObject() runtime.Object {
	out := *l
	out.Items = nil
	for i := range l.Items {
		out.Items = append(out.Items, *any(any(&l.Items[i]).(runtime.Object).DeepCopyObject()).(*T))
	}
	return &out
}

var groupVersion = schema.GroupVersion{Group: "example.com", Version: "v1"}

func addToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(groupVersion, &Widget{}, &Plain{}, &Late{}, &Absent{})
	s.AddKnownTypeWithName(groupVersion.WithKind("WidgetList"), &list[Widget]{})
	s.AddKnownTypeWithName(groupVersion.WithKind("PlainList"), &list[Plain]{})
	s.AddKnownTypeWithName(groupVersion.WithKind("LateList"), &list[Late]{})
	metav1.AddToGroupVersion(s, groupVersion)
	return nil
}

func definition(kind string) *apiextensionsv1.CustomResourceDefinition {
	type props = apiextensionsv1.JSONSchemaProps
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name: groupVersion.Version, Served: true, Storage: true,
		Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &props{Type: "object", Properties: map[string]props{
			"spec": {Type: "object", XPreserveUnknownFields: new(true)},
			"status": {
				Type: "object", XPreserveUnknownFields: new(true),
				Required: []string{"count"}, Properties: map[string]props{"count": {Type: "integer"}},
			},
		}}},
	}
	if kind != "Plain" {
		version.Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	}
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + groupVersion.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group:    groupVersion.Group,
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Scope:    apiextensionsv1.NamespaceScoped,
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		},
	}
}
