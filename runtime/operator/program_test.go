package operator_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	least "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/least/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A replica is the command run of a program, in this process.
type replica struct {
	probeAddress string
	// stop waits for the command to end. It may be called again.
	stop func()

	mu  sync.Mutex
	log strings.Builder
}

func startReplica(t *testing.T, program operator.Program, args ...string) *replica {
	r := &replica{probeAddress: reconciletest.ReserveAddress(t).String()}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var running sync.WaitGroup
	running.Go(func() {
		if code := program.Execute(ctx, append(args, "--probe-address", r.probeAddress), io.Discard, r); code != 0 {
			t.Errorf("the operator exited with %d", code)
		}
	})
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(func() {
		r.stop()
		if t.Failed() {
			t.Logf("the operator's log:\n%s", r.logged())
		}
	})
	return r
}

func programOf(controllers ...operator.Controller) operator.Program {
	return operator.Program{Controllers: func() []operator.Controller { return controllers }}
}

func (r *replica) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *replica) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// ready is a check that the readiness probe passes.
func (r *replica) ready() error {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+r.probeAddress+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %s", response.Status)
	}
	return nil
}

var shard = flag.String("shard", "", "a flag of the program, which its options depend on")

// This test is not parallel: it sets a flag of the process, which every other test's command line reads.
func TestProgramSetsOptionsFromFlagsAndAddsToTheManager(t *testing.T) {
	cluster := sharedCluster(t)
	s := space{cluster, t, cluster.Namespace(t)}
	added := make(chan struct{})
	program := operator.Program{
		Controllers: func() []operator.Controller {
			text := *shard
			return []operator.Controller{controllerOf(render(func(ctx context.Context, w *widget, read reader) (objects, error) {
				w.Spec.Text = text
				return copies(ctx, w, read)
			}))}
		},
		Manager: func(options *manager.Options) { options.LeaderElectionID += "-" + *shard },
		Setup: func(_ context.Context, mgr manager.Manager) error {
			return mgr.Add(manager.RunnableFunc(func(context.Context) error {
				close(added)
				return nil
			}))
		},
	}
	r := startReplica(t, program, "--kubeconfig", s.Kubeconfig, "-n", s.namespace, "--lease-namespace", s.namespace, "--shard=east")
	s.create(&widget{ObjectMeta: named("w")})
	reconciletest.Eventually(t, s.holds("w", "east"))
	reconciletest.Eventually(t, r.ready)
	s.must(s.get("test-operator-east", &coordinationv1.Lease{}))
	<-added
}

func TestProgramPassesOverAnOwnerThatDoesNotFitItsGoType(t *testing.T) {
	s := newSpace(t)
	caches := make(chan cache.Cache, 1)
	program := programOf(controllerOf(copies))
	program.Setup = func(_ context.Context, mgr manager.Manager) error {
		caches <- mgr.GetCache()
		return nil
	}
	s.create(&widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "a"}})
	startReplica(t, program, "--kubeconfig", s.Kubeconfig, "-n", s.namespace, "--lease-namespace", s.namespace)
	reconciletest.Eventually(t, s.holds("w", "a"))

	s.resize("w", excessiveQuantity)
	reconciletest.Eventually(t, s.hasEvent("spec.size: "+excessiveCause))
	s.newOwnerIsServed("other")
	s.resize("w", "1Gi")
	reconciletest.Eventually(t, s.isReady("w"))

	// The loop keeps its owners decoded, but not in the cache that others read.
	untyped := &unstructured.Unstructured{}
	untyped.SetGroupVersionKind(schema.GroupVersionKind{Group: "test.example.com", Version: "v1", Kind: "Widget"})
	s.must((<-caches).Get(t.Context(), s.key("w"), untyped))
}

func TestVersionComesFromTheBuild(t *testing.T) {
	execute(t, "", []string{"--version"}, controllerOf(copies)).expect(t, 0, "test-operator version ", runtime.Version())
}

func TestOperatorIsNotReadyWithoutARightThatItNeedsToStart(t *testing.T) {
	t.Parallel()
	rights := readRights(t, "internal/fixture/least/config/role.yaml")
	for _, lacking := range []string{"list widgets", "watch configmaps", "update leases"} {
		t.Run(lacking, func(t *testing.T) {
			s := newSpace(t)
			isLacking := func(right rbacv1.PolicyRule) bool { return right.Verbs[0]+" "+right.Resources[0] == lacking }
			kubeconfig := s.proxy(s.serviceAccount(slices.DeleteFunc(slices.Clone(rights), isLacking)), func(*http.Response) {})
			controller := least.NewWidgetController(least.WidgetRendererFunc(s.renderLeast), operator.Options{})
			r := startReplica(t, programOf(controller), "--kubeconfig", kubeconfig, "-n", s.namespace, "--lease-namespace", s.namespace)
			reconciletest.Eventually(t, func() error {
				if r.ready() == nil {
					t.Fatal("the operator is ready")
				}
				if !strings.Contains(r.logged(), "it lacks the right to "+lacking) {
					return fmt.Errorf("the log does not name the right to %s", lacking)
				}
				return nil
			})

			role := &rbacv1.Role{}
			s.must(s.get("operator", role))
			role.Rules = rights
			s.must(s.Client.Update(t.Context(), role))
			reconciletest.Eventually(t, r.ready)
		})
	}
}
