// +groupName=special.example.com
// +kubebuilder:validation:Optional
package v1

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=px,categories=all;web,scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:metadata:labels="tier=web"
// +kubebuilder:selectablefield:JSONPath=".spec.mode"

// A Proxy has what controller-tools treats apart: <special> types, "quotes", and numbers that YAML could misread.
type Proxy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec                      `json:"spec"`
	Status autoscalingv1.ScaleStatus `json:"status,omitzero"`
}

type ProxyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Proxy `json:"items"`
}

// +kubebuilder:validation:XValidation:rule="self.replicas < 10 && has(self.mode)",message="too many"
type Spec struct {
	Common `json:",inline"`

	// +kubebuilder:default=1
	// +kubebuilder:validation:Maximum=9007199254740992
	// +required
	Replicas int64 `json:"replicas"`
	// +kubebuilder:validation:Minimum=0.5
	// +kubebuilder:validation:Maximum=1000000
	// +kubebuilder:default=2.0
	Weight float64 `json:"weight"`
	// +default=ref(DefaultMode)
	Mode Mode `json:"mode"`
	// +kubebuilder:default={cpu: "1", memory: "1e3"}
	Limits map[corev1.ResourceName]resource.Quantity `json:"limits"`

	Template corev1.PodTemplateSpec         `json:"template"`
	Claims   []corev1.PersistentVolumeClaim `json:"claims"`
	Port     intstr.IntOrString             `json:"port"`
	Timeout  metav1.Duration                `json:"timeout"`
	Since    *metav1.MicroTime              `json:"since"`
	Raw      runtime.RawExtension           `json:"raw"`
	Values   *apiextensionsv1.JSON          `json:"values"`
	Object   unstructured.Unstructured      `json:"object"`
	UID      types.UID                      `json:"uid"`
	Key      []byte                         `json:"key"`
	Address  Address                        `json:"address"`
	Selector Selector                       `json:"selector"`
	Hidden   string                         `json:"-"`
}

type Common struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions"`
}

// +kubebuilder:validation:Enum=on;off;"1.0";"null"
type Mode string

const DefaultMode Mode = "on"

type Selector = metav1.LabelSelector

// Address is text in JSON.
type Address struct{ host string }

func (a Address) MarshalText() ([]byte, error) { return []byte(a.host), nil }
