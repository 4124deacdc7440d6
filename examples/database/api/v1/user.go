package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Database,type=string,JSONPath=`.spec.database`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 248",message="the name must have at most 248 characters, since a Secret is named after it"

// A DatabaseUser is a user of that name in a Database. Its password is in the Secret NAME-user.
type DatabaseUser struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DatabaseUserSpec `json:"spec"`
	// +optional
	Status DatabaseUserStatus `json:"status,omitzero"`
}

// DatabaseUserSpec is what a user may do.
type DatabaseUserSpec struct {
	// Database is the name of a Database in the same namespace.
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=52
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a user cannot move to another database"
	Database string `json:"database"`

	// Keys is a pattern for the keys that the user may touch, such as "cart:*".
	// +kubebuilder:validation:Pattern=`^[!-~]+$`
	Keys string `json:"keys"`

	// ReadOnly forbids writes.
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`
}

// DatabaseUserStatus is what has become of a user.
type DatabaseUserStatus struct {
	// Conditions holds Ready, which says what has failed or is awaited.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// External notes the user that the operator has created. It deletes no other.
	// +optional
	External map[string][]string `json:"external,omitempty"`
}

// +kubebuilder:object:root=true

// DatabaseUserList is a list of DatabaseUsers.
type DatabaseUserList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DatabaseUser `json:"items"`
}
