package reconciletest

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// startTimeout is long because a loaded machine is slow, not because anything waits for it.
const startTimeout = 3 * time.Minute

// Options describe a control plane. The zero value is an API server with the built-in kinds.
type Options struct {
	// AddToScheme registers Go types beside client-go's and CustomResourceDefinition.
	AddToScheme []func(*runtime.Scheme) error

	// CRDs, and the CRDs in the files and folders of CRDPaths, are installed before any controller starts.
	CRDs     []*apiextensionsv1.CustomResourceDefinition
	CRDPaths []string

	// Controllers are run by a kube-controller-manager: "garbagecollector",
	// "namespace", "ttl-after-finished" and so on. The garbage collector takes up to
	// 30 seconds to notice a CRD that is installed later.
	Controllers []string

	// Webhooks are installed pointing at the webhook server of a Manager.
	Webhooks envtest.WebhookInstallOptions

	// APIServerFlags are given to kube-apiserver, by name without dashes in front.
	APIServerFlags map[string]string
}

// A Cluster is a running control plane, and its administrator. It has no nodes.
type Cluster struct {
	*User
	// Webhooks holds the address and certificates that the installed webhooks expect.
	Webhooks envtest.WebhookInstallOptions

	scheme      *runtime.Scheme
	controllers []string
	processes   *processes
	// converter is nil until the API server has started.
	converter *httptest.Server
	// mu guards env, whose certificate authority is not safe for concurrent use.
	mu  sync.Mutex
	env *envtest.Environment
}

// Start returns a control plane that ends with the test.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	skipShortWithoutBinaries(t, options)
	c, err := Launch(options)
	require(t, err)
	t.Cleanup(c.Stop)
	return c
}

// Shared returns a func that gives every test the same control plane. It starts on
// first use and ends with the process. Tests keep apart by [Cluster.Namespace] and [InNamespaces].
func Shared(options Options) func(testing.TB) *Cluster {
	launch := sync.OnceValues(func() (*Cluster, error) { return Launch(options) })
	return func(t testing.TB) *Cluster {
		t.Helper()
		skipShortWithoutBinaries(t, options)
		c, err := launch()
		require(t, err)
		return c
	}
}

// silenceLog runs once because SetLogger is not safe for concurrent use.
var silenceLog = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// Launch starts a control plane outside a test, for a demonstration or a benchmark
// program. It ends with Stop or with the process. Unless controller-runtime's
// global logger has been set by then, it is silenced.
func Launch(options Options) (*Cluster, error) {
	silenceLog()
	c := &Cluster{scheme: runtime.NewScheme(), controllers: options.Controllers}
	register := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme)
	register.Register(options.AddToScheme...)
	err := register.AddToScheme(c.scheme)
	if err != nil {
		return nil, fmt.Errorf("building the scheme: %w", err)
	}
	c.processes, err = supervise(options.binaries())
	if err != nil {
		return nil, err
	}
	err = c.startAPIServer(options)
	if err == nil {
		err = c.installCRDs(options)
	}
	if err == nil && len(options.Controllers) > 0 {
		err = c.startControllers(options.Controllers)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop ends the control plane at once and removes its files. It may be called again.
func (c *Cluster) Stop() {
	c.processes.stop()
	if c.converter != nil {
		c.converter.Close()
	}
}

func (c *Cluster) startAPIServer(options Options) error {
	c.env = &envtest.Environment{
		UseExistingCluster:       new(false),
		Scheme:                   c.scheme,
		WebhookInstallOptions:    options.Webhooks,
		ControlPlaneStartTimeout: startTimeout,
	}
	output, err := c.processes.output(apiServer)
	if err != nil {
		return err
	}
	defer output.Close()
	c.env.ControlPlane.Etcd = &envtest.Etcd{
		Path: c.processes.command(etcd), DataDir: c.processes.path("data"), Err: output,
	}
	server := c.env.ControlPlane.GetAPIServer()
	server.Path = c.processes.command(apiServer)
	server.CertDir = c.processes.dir
	server.Err = output
	server.Configure().Set("service-cluster-ip-range", "10.0.0.0/16")
	for name, value := range options.APIServerFlags {
		server.Configure().Set(name, value)
	}

	_, err = c.env.Start()
	// envtest puts these outside the folder that is removed however the process ends.
	if certs := &c.env.WebhookInstallOptions.LocalServingCertDir; *certs != "" {
		moved := c.processes.path(filepath.Base(*certs))
		err = errors.Join(err, os.Rename(*certs, moved))
		*certs = moved
	}
	if err != nil {
		return c.processes.explain(apiServer, err)
	}
	c.Webhooks = c.env.WebhookInstallOptions
	c.User, err = c.addUser("admin", []string{"system:masters"})
	return err
}

// Namespace creates a namespace with a new name, and returns the name.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	require(t, c.Client.Create(t.Context(), namespace))
	return namespace.Name
}

func require(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
