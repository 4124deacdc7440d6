package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:object:root=true
// +kubebuilder:storageversion
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=URL,type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z][-a-z0-9]{0,52}$')",message="the name must start with a letter and have at most 53 characters and no dot, since a Service and a Job are named after it"

// A Website is a web server and the pages that it serves.
type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WebsiteSpec `json:"spec"`
	// +optional
	Status WebsiteStatus `json:"status,omitzero"`
}

// WebsiteSpec is what a Website should be.
type WebsiteSpec struct {
	// Image is the web server. It must run as a numeric user other than root, and
	// listen on port 8080. It finds a generated password in $ADMIN_PASSWORD.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`

	// Pages holds the files of /usr/share/nginx/html, by name.
	// +optional
	Pages map[string]string `json:"pages,omitempty"`

	// Replicas is the number of servers. Leave it out to let an autoscaler decide.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Migration is a command to run in the image, once for each change of command,
	// image or envSecretName. Nothing else is rolled out until it has succeeded.
	// +listType=atomic
	// +optional
	Migration []string `json:"migration,omitempty"`

	// EnvSecretName names a Secret in the Website's namespace. Its keys become
	// environment variables of the servers and the migration, and the servers
	// restart when it changes.
	// +optional
	EnvSecretName string `json:"envSecretName,omitempty"`

	// Host publishes the Website under this name, through an Ingress of the default class.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Host string `json:"host,omitempty"`
}

// WebsiteStatus is what a Website is.
type WebsiteStatus struct {
	// Conditions holds Ready, which says what has failed or is awaited.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ObservedGeneration is the generation that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// URL is where the Website answered when it was last ready.
	// +optional
	URL string `json:"url,omitempty"`
}

// +kubebuilder:object:root=true

// WebsiteList is a list of Websites.
type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Website `json:"items"`
}
