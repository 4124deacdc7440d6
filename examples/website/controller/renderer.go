// Package controller says what must exist for a Website.
package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

// Renderer is a [webv1ctrl.WebsiteObservingRenderer] and a [webv1ctrl.WebsiteValidator].
type Renderer struct{}

// RenderWebsite lists what must exist. A part that is switched off is nil, and so is pruned.
func (Renderer) RenderWebsite(
	ctx context.Context, site *webv1.Website, read webv1ctrl.WebsiteReader,
) (webv1ctrl.WebsiteObjects, error) {
	var envRevision string
	if name := site.Spec.EnvSecretName; name != "" {
		env, err := read.GetSecret(ctx, client.ObjectKey{Name: name})
		if err != nil {
			return webv1ctrl.WebsiteObjects{}, fmt.Errorf("spec.envSecretName: %w", err)
		}
		// A hash of the data would let those who can read a Deployment test guesses at a password.
		envRevision = env.ResourceVersion
	}
	return webv1ctrl.WebsiteObjects{
		Jobs:        []*batchv1.Job{apply.Hook(apply.PreSync, migration(site))},
		Secrets:     []*corev1.Secret{apply.CreateOnly(password(site))},
		ConfigMaps:  []*corev1.ConfigMap{content(site)},
		Deployments: []*appsv1.Deployment{deployment(site, envRevision)},
		Services:    []*corev1.Service{service(site)},
		Ingresses:   []*networkingv1.Ingress{ingress(site)},
	}, nil
}

// ObserveWebsite gives a site that is ready its URL.
func (Renderer) ObserveWebsite(_ context.Context, site *webv1.Website, result apply.Result) error {
	if result.Condition().Status == metav1.ConditionTrue {
		site.Status.URL = address(site)
	}
	return nil
}

// ValidateWebsite refuses what would render well and still go wrong.
func (Renderer) ValidateWebsite(_ context.Context, _, site *webv1.Website, _ webv1ctrl.WebsiteReader) error {
	if len(site.Spec.Migration) > 0 && strings.HasSuffix(site.Spec.Image, ":latest") {
		return errors.New("a migration runs once for each image, so it would miss a new :latest; use a fixed tag")
	}
	return nil
}

func address(site *webv1.Website) string {
	if site.Spec.Host != "" {
		return "http://" + site.Spec.Host
	}
	return fmt.Sprintf("http://%s.%s.svc", site.Name, site.Namespace)
}
