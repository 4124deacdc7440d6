package v2alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
)

// +kubebuilder:object:root=true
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
	Status webv1.WebsiteStatus `json:"status,omitzero"`
}

// WebsiteSpec is what a Website should be.
type WebsiteSpec struct {
	Server Server `json:"server"`

	// Pages holds the files of /usr/share/nginx/html, by name.
	// +optional
	Pages map[string]string `json:"pages,omitempty"`

	// Migration is a command to run in the server's image, once for each change of command,
	// image or envSecretName. Nothing else is rolled out until it has succeeded.
	// +listType=atomic
	// +optional
	Migration []string `json:"migration,omitempty"`

	// +optional
	Ingress Ingress `json:"ingress,omitzero"`
}

// Server says what serves the pages.
type Server struct {
	// Image is the web server. It must run as a numeric user other than root, and
	// listen on port 8080. It finds a generated password in $ADMIN_PASSWORD.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`

	// Replicas is the number of servers. Leave it out to let an autoscaler decide.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// EnvSecretName names a Secret in the Website's namespace. Its keys become
	// environment variables of the servers and the migration, and the servers
	// restart when it changes.
	// +optional
	EnvSecretName string `json:"envSecretName,omitempty"`
}

// Ingress says how the Website is reached from outside the cluster.
type Ingress struct {
	// Host publishes the Website under this name, through an Ingress of the default class.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Host string `json:"host,omitempty"`
}

// +kubebuilder:object:root=true

// WebsiteList is a list of Websites.
type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Website `json:"items"`
}
