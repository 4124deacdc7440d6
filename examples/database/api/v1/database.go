package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Primary,type=string,JSONPath=`.status.primary`
// +kubebuilder:printcolumn:name=Storage,type=string,JSONPath=`.status.storage`
// +kubebuilder:printcolumn:name=Image,type=string,JSONPath=`.status.image`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z][-a-z0-9]{0,51}$')",message="the name must start with a letter and have at most 52 characters and no dot, since a Service and a StatefulSet are named after it"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.storage) || !quantity(string(self.spec.storage)).isLessThan(quantity(oldSelf.status.storage))",message="storage cannot shrink below the size that the volumes have"

// A Database is a Valkey primary and its replicas. Clients connect to the Service of
// its name, with the password in the Secret of its name.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DatabaseSpec `json:"spec"`
	// +optional
	Status DatabaseStatus `json:"status,omitzero"`
}

// +kubebuilder:validation:XValidation:rule="has(self.storageClassName) == has(oldSelf.storageClassName) && (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)",message="storageClassName cannot change, since the volumes would stay in their class"

// DatabaseSpec is what a Database should be.
type DatabaseSpec struct {
	// Instances counts the primary and its replicas.
	// +kubebuilder:validation:Minimum=1
	Instances int32 `json:"instances"`

	// Storage is the size of each instance's volume. It can grow, and cannot shrink.
	// +kubebuilder:validation:XValidation:rule="quantity(string(self)).isGreaterThan(quantity('0'))",message="storage must be greater than zero"
	Storage resource.Quantity `json:"storage"`

	// StorageClassName is the class of the volumes. Leave it out for the cluster's default.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName *string `json:"storageClassName,omitempty"`

	// Config is the text of valkey.conf. The instances restart when it changes.
	// +optional
	Config string `json:"config,omitempty"`

	// Override is a strategic merge patch for the StatefulSet, usually for its pod template.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Override runtime.RawExtension `json:"override,omitzero"`
}

// DatabaseStatus is what a Database is.
type DatabaseStatus struct {
	// Conditions holds Ready, which says what has failed or is awaited.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ObservedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Primary is the pod that was last chosen to take writes. It is stored before the pod is promoted.
	// +optional
	Primary string `json:"primary,omitempty"`

	// Image is what the primary runs. An upgrade reaches the primary last.
	// +optional
	Image string `json:"image,omitempty"`

	// Storage is spec.storage when the claims last had that size.
	// +optional
	Storage string `json:"storage,omitempty"`
}

// +kubebuilder:object:root=true

// DatabaseList is a list of Databases.
type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Database `json:"items"`
}
