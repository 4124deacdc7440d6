package modeltest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/model/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var sharedCluster = reconciletest.Shared(reconciletest.Options{
	AddToScheme: []func(*runtime.Scheme) error{
		testv1ctrl.NewWidgetController(renderer{}, operator.Options{}).AddToScheme,
	},
	CRDPaths:       []string{"../fixture/config/test.example.com_widgets.yaml"},
	Controllers:    []string{"garbagecollector"},
	APIServerFlags: map[string]string{"enable-priority-and-fairness": "false"},
})

// An owner is what the users have asked of one Widget.
type owner struct {
	name, text string
	// size is in GiB.
	size                      int64
	backedUp, paused, deleted bool
	// settings is the text of the ConfigMap that the renderer reads, or empty while that input is missing.
	settings string
	// stored is the Widget as its user last wrote it.
	stored *testv1.Widget
}

// isServed reports whether the operator is to write the owner's dependents.
func (o *owner) isServed() bool { return !o.paused && !o.deleted && o.settings != "" }

func (o *owner) manifest() *testv1.Widget {
	w := &testv1.Widget{ObjectMeta: named(o.name), Spec: testv1.WidgetSpec{Text: o.text, Size: new(gibibytes(o.size))}}
	if o.backedUp {
		w.Spec.Every = &metav1.Duration{Duration: time.Hour}
	}
	if o.paused {
		w.Annotations = map[string]string{apply.PausedAnnotation: "true"}
	}
	return w
}

// A world is a namespace with its users, its nodes and its operator. Only the test's goroutine may use it.
type world struct {
	t         *testing.T
	random    *rand.Rand
	cluster   *reconciletest.Cluster
	namespace string
	// client writes as a user, in the namespace.
	client  client.Client
	nodes   *reconciletest.Nodes
	history *history
	outside *outside

	limit int
	// build is the running build, and lastGood the latest build that was not bad.
	build, lastGood build
	machine         machine
	process         *process
	manager         *reconciletest.Manager

	owners []*owner
	// orphaning are the Widgets that were deleted with --cascade=orphan.
	orphaning sets.Set[types.UID]
	// resumeRollouts ends a hold on the Deployments.
	resumeRollouts func()
	serial         int
}

func newWorld(t *testing.T, seed uint64) *world {
	cluster := sharedCluster(t)
	namespace := cluster.Namespace(t)
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), cluster: cluster, namespace: namespace,
		client:    client.NewNamespacedClient(cluster.Client, namespace),
		nodes:     reconciletest.PlayNodes(t, cluster, namespace),
		history:   recordHistory(t, cluster.Client, namespace),
		outside:   newOutside(t),
		machine:   machine{t: t},
		build:     build{db: "db", web: "web", migration: "migrate", secretType: corev1.SecretTypeOpaque},
		orphaning: sets.New[types.UID](), resumeRollouts: func() {},
	}
	w.lastGood, w.limit = w.build, oneOf(w, 1, 1, 1, 2)
	w.nodes.Fail(func(obj client.Object) bool { return imageOf(obj) == badImage })
	class := &storagev1.StorageClass{
		ObjectMeta: named(storageClass), Provisioner: "example.com/none", AllowVolumeExpansion: new(true),
	}
	must(t, client.IgnoreAlreadyExists(cluster.Client.Create(t.Context(), class)))
	return w
}

// install creates the owners, and waits until they have their data and their passwords.
func (w *world) install() {
	w.create(secret(license, map[string]string{"text": w.unique("license")}))
	w.create(&corev1.Pod{ObjectMeta: named(stranger + "-pod"), Spec: podTemplate("other", "other").Spec})
	for _, name := range []string{"a", "b", "c"} {
		o := &owner{name: name, size: 1, backedUp: oneOf(w, true, true, false)}
		w.owners = append(w.owners, o)
		w.editSettings(o)
		w.createOwner(o)
	}
	w.start()
	w.await(w.allAreReady)
}

func (w *world) controller(p *process) operator.Controller {
	options := apply.Options{Namespaces: []string{w.namespace}, MaxRollouts: w.limit}
	r := renderer{w.build, outsideClient{w.outside, p}}
	return testv1ctrl.NewWidgetController(r, operator.Options{Apply: options})
}

func (w *world) start() {
	p := &process{machine: &w.machine}
	connect := func(config *rest.Config, options *manager.Options) {
		config.Wrap(p.wrap)
		options.MapperProvider = w.sharedMapper
	}
	w.process = p
	w.manager = w.cluster.Run(w.t, w.controller(p).Setup, reconciletest.InNamespaces(w.namespace), connect)
}

// sharedMapper saves each process its discovery.
func (w *world) sharedMapper(*rest.Config, *http.Client) (meta.RESTMapper, error) {
	return w.cluster.Client.RESTMapper(), nil
}

func (w *world) stop() {
	w.process.kill()
	w.manager.Stop()
}

// await calls check until it returns nil, and restarts the operator whenever that has died. It gives up when
// nothing has been written for a minute, since a loaded machine may take longer than that over a rollout.
func (w *world) await(check func() error) {
	w.t.Helper()
	const patience, longest = time.Minute, 10 * time.Minute
	start := time.Now()
	for {
		if w.process.dead.Load() {
			w.t.Log("The operator has died, and starts again.")
			w.stop()
			w.start()
		}
		err := check()
		if err == nil {
			return
		}
		if waited := time.Since(start); waited > longest || min(waited, w.history.silence()) > patience {
			w.t.Fatalf("gave up after %s: %v", waited.Round(time.Second), err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// rest waits for a pause in the operator's requests. Nothing may rely on the operator having finished by then.
func (w *world) rest() {
	w.t.Helper()
	const pause = 150 * time.Millisecond
	start := time.Now()
	w.await(func() error {
		if time.Since(start) < pause || !w.machine.isIdleFor(pause) {
			sent := w.manager.Requests()
			return fmt.Errorf("the operator keeps sending requests, lately %v", sent[max(0, len(sent)-8):])
		}
		return nil
	})
}

// unique returns a value that the world has not had.
func (w *world) unique(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, "-", w.serial)
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) create(obj client.Object) {
	w.t.Helper()
	must(w.t, w.client.Create(w.t.Context(), obj))
}

func (w *world) patch(obj client.Object, format string, args ...any) error {
	return w.client.Patch(w.t.Context(), obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
