package v2alpha1

import (
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
)

// ConvertTo fills in the hub from this version.
func (site *Website) ConvertTo(to conversion.Hub) error {
	hub := to.(*webv1.Website)
	hub.ObjectMeta, hub.Status = site.ObjectMeta, site.Status
	hub.Spec = webv1.WebsiteSpec{
		Image:         site.Spec.Server.Image,
		Replicas:      site.Spec.Server.Replicas,
		EnvSecretName: site.Spec.Server.EnvSecretName,
		Pages:         site.Spec.Pages,
		Migration:     site.Spec.Migration,
		Host:          site.Spec.Ingress.Host,
	}
	return nil
}

// ConvertFrom fills in this version from the hub.
func (site *Website) ConvertFrom(from conversion.Hub) error {
	hub := from.(*webv1.Website)
	site.ObjectMeta, site.Status = hub.ObjectMeta, hub.Status
	site.Spec = WebsiteSpec{
		Server:    Server{Image: hub.Spec.Image, Replicas: hub.Spec.Replicas, EnvSecretName: hub.Spec.EnvSecretName},
		Pages:     hub.Spec.Pages,
		Migration: hub.Spec.Migration,
		Ingress:   Ingress{Host: hub.Spec.Host},
	}
	return nil
}
