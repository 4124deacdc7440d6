package bench

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	declared "github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var controlPlaneOptions = reconciletest.Options{
	AddToScheme: []func(*runtime.Scheme) error{
		webv1ctrl.NewWebsiteController(controller.Renderer{}, declared.Options{}).AddToScheme,
	},
	CRDPaths: []string{"../../examples/website/config/web.example.com_websites.yaml"},
}

var controlPlane = reconciletest.Shared(controlPlaneOptions)

// A setting is what an operator is started in.
type setting struct {
	// kinds has an object of each kind that it will apply.
	kinds []client.Object
	// namespaces are all that it watches. The default is every one.
	namespaces []string
	// latency is added to each of its requests.
	latency time.Duration
}

// An operator is a running contender, with connections and caches of its own. It
// leaves out the manager of the test kit, whose records would count as its heap.
type operator struct {
	tb   testing.TB
	pass pass
	stop func()
	// writes counts those that store something, and requests all.
	requests, writes atomic.Int64
}

func (c contender) run(tb testing.TB, in setting) *operator {
	tb.Helper()
	o := &operator{tb: tb}
	connection, err := cluster.New(o.config(in), func(options *cluster.Options) { options.Scheme, options.Cache = admin(tb).Scheme(), in.cache() })
	must(tb, err)
	ctx := o.start(connection)
	connection.GetCache().WaitForCacheSync(ctx)
	o.pass, err = c.start(ctx, connection, in)
	must(tb, err)
	return o
}

func (in setting) cache() cache.Options {
	options := cache.Options{DefaultNamespaces: map[string]cache.Config{}}
	for _, namespace := range in.namespaces {
		options.DefaultNamespaces[namespace] = cache.Config{}
	}
	return options
}

// config returns one whose requests o counts.
func (o *operator) config(in setting) *rest.Config {
	config := rest.CopyConfig(controlPlane(o.tb).Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return meter{o, in.latency, next} })
	return config
}

// start runs c until o is stopped, which also ends the context that it returns.
func (o *operator) start(c cluster.Cluster) context.Context {
	ctx, cancel := context.WithCancel(o.tb.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = c.Start(ctx) })
	o.stop = func() {
		cancel()
		running.Wait()
		o.pass = nil
	}
	return ctx
}

func (o *operator) apply(owner client.Object, set []client.Object) {
	o.tb.Helper()
	must(o.tb, o.pass(owner, set))
}

// settle applies set until it is in the cluster and in every cache.
func (o *operator) settle(owner client.Object, set []client.Object) {
	o.tb.Helper()
	for range 2 {
		reconciletest.Eventually(o.tb, func() error { return o.pass(owner, set) })
		time.Sleep(cacheLag)
	}
}

// cacheLag is ample time for a watch on loopback to deliver.
const cacheLag = 300 * time.Millisecond

type meter struct {
	operator *operator
	latency  time.Duration
	next     http.RoundTripper
}

func (m meter) RoundTrip(request *http.Request) (*http.Response, error) {
	m.operator.requests.Add(1)
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		m.operator.writes.Add(1)
	}
	time.Sleep(m.latency)
	return m.next.RoundTrip(request)
}

func admin(tb testing.TB) client.Client { return controlPlane(tb).Client }

func newOwner(tb testing.TB, namespace string) *corev1.PodTemplate {
	tb.Helper()
	owner := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "owner-"}}
	owner.Template.Spec.Containers = []corev1.Container{{Name: "app", Image: "app:1"}}
	must(tb, admin(tb).Create(tb.Context(), owner))
	return owner
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
