package reconciletest

import (
	"net"
	"net/http/httptest"

	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// installCRDs also serves conversion, for as long as the cluster runs, for each kind whose types in the scheme
// are a hub and spokes. A CRD is shared by all tests, so its webhook cannot belong to the manager of any.
func (c *Cluster) installCRDs(options Options) error {
	c.converter = httptest.NewTLSServer(conversion.NewWebhookHandler(c.scheme, conversion.NewRegistry()))
	bundle, err := cert.EncodeCertificates(c.converter.Certificate())
	if err != nil {
		return err
	}
	address := c.converter.Listener.Addr().(*net.TCPAddr)
	install := envtest.CRDInstallOptions{
		Scheme: c.scheme, Paths: options.CRDPaths, ErrorIfPathMissing: true, MaxTime: startTimeout,
		WebhookOptions: envtest.WebhookInstallOptions{
			LocalServingHost: address.IP.String(), LocalServingPort: address.Port, LocalServingCAData: bundle,
		},
	}
	for _, crd := range options.CRDs {
		install.CRDs = append(install.CRDs, crd.DeepCopy())
	}
	_, err = envtest.InstallCRDs(c.Config, install)
	return err
}
