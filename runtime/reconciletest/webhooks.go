package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/webhooks"
)

const (
	// probePath is the path of a webhook that only shows when the API server has noticed its configuration.
	probePath    = "/reconciletest-probe"
	probeMessage = "the probe was answered"
)

// ServeWebhooks installs the admission webhooks of the manifests in dir and its subfolders, and has the manager
// serve them on loopback, with the certificate and paths that an operator gives them. Run returns once they answer.
//
// They are removed when the manager stops. With [InNamespaces] they see only those namespaces, so tests can
// share a cluster. Conversion needs no option: a [Cluster] serves it for the kinds in its scheme.
func ServeWebhooks(dir string) Option {
	return func(_ *rest.Config, options *manager.Options) { options.WebhookServer = webhooksIn{dir: dir} }
}

// webhooksIn stands for the server that [ServeWebhooks] asks for, until the other options are known.
type webhooksIn struct {
	webhook.Server
	dir string
}

// servedWebhooks are the webhooks of one manager. name is that manager's namespace, in which it has its
// Service and Secret, and also the name of its configurations.
type servedWebhooks struct {
	cluster *Cluster
	name    string
	server  *webhooks.Server
	webhookConfigurations
}

// prepareWebhooks reads the manifests and points them at a new server. It installs none of them yet.
func (c *Cluster) prepareWebhooks(t testing.TB, dir string, options manager.Options) *servedWebhooks {
	t.Helper()
	configurations, err := readWebhookConfigurations(dir)
	require(t, err)
	s := &servedWebhooks{cluster: c, name: c.Namespace(t), webhookConfigurations: configurations}

	address := ReserveAddress(t)
	// The keeper of the certificate connects as the administrator, so its requests are not the manager's.
	serving := webhooks.Options{Name: s.name, Address: address.String(), Logger: options.Logger}
	s.server, err = webhooks.NewServer(c.Config, serving)
	require(t, err)
	s.server.Register(probePath, answerProbe())

	port := int32(address.Port())
	service := admissionregistrationv1.ServiceReference{Namespace: s.name, Name: s.name + "-webhook", Port: &port}
	s.pointAt(service, slices.Sorted(maps.Keys(options.Cache.DefaultNamespaces)))
	s.addProbe(service)
	s.validating.Name, s.mutating.Name = s.name, s.name
	return s
}

func answerProbe() http.Handler {
	deny := func(context.Context, admission.Request) admission.Response { return admission.Denied(probeMessage) }
	return &admission.Webhook{Handler: admission.HandlerFunc(deny)}
}

// install returns once the API server calls the manager, which must be running.
func (s *servedWebhooks) install(t testing.TB) {
	t.Helper()
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: s.name + "-webhook"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: loopback},
	}
	for _, obj := range []client.Object{service, s.validating, s.mutating} {
		require(t, s.cluster.Client.Create(t.Context(), obj))
	}
	for _, configuration := range probedConfigurations {
		Eventually(t, func() error {
			err := s.probe(t.Context(), configuration)
			if err == nil || !strings.Contains(err.Error(), probeMessage) {
				return errors.Join(fmt.Errorf("the %s webhooks do not answer yet", configuration), err)
			}
			return nil
		})
	}
}

// remove returns once the API server no longer calls the manager.
func (s *servedWebhooks) remove(ctx context.Context) error {
	for _, obj := range []client.Object{s.validating, s.mutating} {
		if err := s.cluster.Client.Delete(ctx, obj); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return poll(ctx, waitTimeout, func() error { return s.probe(ctx, probedConfigurations...) })
}

// probe makes a dry run that the probes of the given configurations refuse.
func (s *servedWebhooks) probe(ctx context.Context, configurations ...string) error {
	probe := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "probe", Labels: map[string]string{}},
	}
	for _, configuration := range configurations {
		probe.Labels[probeLabel(configuration)] = s.name
	}
	return s.cluster.Client.Create(ctx, probe, client.DryRunAll)
}
