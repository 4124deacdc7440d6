package reconciletest_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var shared = reconciletest.Shared(reconciletest.Options{
	Webhooks: envtest.WebhookInstallOptions{ValidatingWebhooks: []*admissionv1.ValidatingWebhookConfiguration{{
		ObjectMeta: metav1.ObjectMeta{Name: "guard"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:                    "guard.example.com",
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			ClientConfig:            admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Path: new("/guard")}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"limitranges"}},
			}},
		}},
	}}},
})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func nothing(context.Context, manager.Manager) error { return nil }

// onConfigMaps runs f on every ConfigMap.
func onConfigMaps(f func(context.Context, client.Client, *corev1.ConfigMap) error) reconciletest.Setup {
	return func(ctx context.Context, mgr manager.Manager) error {
		return reconcile.NewLoop[corev1.ConfigMap]("test", mgr, reconcile.Options{}).Run(ctx, reconcile.Handler[*corev1.ConfigMap]{
			Reconcile: func(ctx context.Context, cm *corev1.ConfigMap) (reconcile.Result, error) {
				return reconcile.Result{}, f(ctx, mgr.GetClient(), cm)
			},
		})
	}
}

// spy notes how an assertion ends a test, and lets the real one go on.
type spy struct {
	testing.TB
	verdict string
}

func (s *spy) end(verdict string)                { s.verdict = verdict; runtime.Goexit() }
func (s *spy) Fatal(args ...any)                 { s.end("failed: " + fmt.Sprint(args...)) }
func (s *spy) Fatalf(format string, args ...any) { s.end("failed: " + fmt.Sprintf(format, args...)) }
func (s *spy) Skipf(format string, args ...any)  { s.end("skipped: " + fmt.Sprintf(format, args...)) }

func wantVerdict(t *testing.T, assert func(testing.TB), parts ...string) {
	t.Helper()
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		assert(s)
	}()
	<-done
	for _, part := range parts {
		if !strings.Contains(s.verdict, part) {
			t.Errorf("the verdict is %q, want it to hold %q", s.verdict, part)
		}
	}
}

func TestControlPlaneIsLocalAndEndsWithAKilledProcess(t *testing.T) {
	const childVariable = "RECONCILETEST_CHILD"
	if os.Getenv(childVariable) != "" {
		c := shared(t)
		fmt.Println(c.Config.Host, c.Kubeconfig)
		time.Sleep(time.Minute)
		return
	}
	t.Parallel()
	shared(t) // Skips where the child would.
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1", "USE_EXISTING_CLUSTER=true", "KUBECONFIG="+filepath.Join(t.TempDir(), "absent"))
	output, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	var host, kubeconfig string
	_, err = fmt.Fscanln(bufio.NewReader(output), &host, &kubeconfig)
	must(t, errors.Join(err, child.Process.Kill()))
	_ = child.Wait()

	server, err := url.Parse(host)
	must(t, err)
	if !net.ParseIP(server.Hostname()).IsLoopback() {
		t.Fatalf("the server is at %q, want loopback", host)
	}
	reconciletest.Eventually(t, func() error {
		if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Host); err == nil {
			return errors.Join(errors.New("the API server still listens"), conn.Close())
		}
		if _, err := os.Stat(filepath.Dir(kubeconfig)); err == nil {
			return errors.New("its folder is still there")
		}
		return nil
	})
}

func TestLaunchedControlPlaneOutlivesTheLastReferenceToIt(t *testing.T) {
	shared(t) // It skips if there are no binaries.
	cluster, err := reconciletest.Launch(reconciletest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	server := cluster.Client
	for range 10 {
		runtime.GC()
		time.Sleep(50 * time.Millisecond)
	}
	if err := server.List(t.Context(), &corev1.NamespaceList{}); err != nil {
		t.Error(err)
	}
}

func TestGarbageCollectorRuns(t *testing.T) {
	t.Parallel()
	c := reconciletest.Start(t, reconciletest.Options{Controllers: []string{"garbagecollector"}})
	owner, child := configMap("default", "owner"), configMap("default", "child")
	must(t, c.Client.Create(t.Context(), owner))
	child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	must(t, c.Client.Create(t.Context(), child))
	if reconciletest.Gone(t.Context(), c.Client, child) == nil {
		t.Fatal("the child counts as gone while its owner lives")
	}
	must(t, c.Client.Delete(t.Context(), owner))
	reconciletest.Eventually(t, func() error { return reconciletest.Gone(t.Context(), c.Client, child) })
}

func TestUnknownControllerIsNamed(t *testing.T) {
	t.Parallel()
	options := reconciletest.Options{Controllers: []string{"garbage"}}
	if testing.Short() {
		t.Skip("it needs kube-controller-manager")
	}
	wantVerdict(t, func(t testing.TB) { reconciletest.Start(t, options) }, "failed: ", "garbage", "is not in the list of known controllers")
}

func TestRequestsAreToldApart(t *testing.T) {
	t.Parallel()
	c, ctx := shared(t), t.Context()
	ns := c.Namespace(t)
	m := c.Run(t, nothing, func(_ *rest.Config, o *manager.Options) {
		o.LeaderElection, o.LeaderElectionNamespace, o.LeaderElectionID = true, ns, "test"
	})
	cm := configMap(ns, "events")
	must(t, m.GetClient().Create(ctx, cm.DeepCopy(), client.DryRunAll))
	must(t, m.GetClient().Create(ctx, cm))
	must(t, m.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(cm), cm))
	must(t, m.GetClient().Delete(ctx, cm, client.DryRunAll))
	must(t, m.GetClient().Delete(ctx, cm))

	path := "/api/v1/namespaces/" + ns + "/configmaps"
	var got []string
	for _, r := range m.Requests(reconciletest.Read, reconciletest.Write, reconciletest.DryRun) {
		got = append(got, fmt.Sprint(r.Class, ": ", r))
	}
	want := []string{
		"dry run: POST " + path, "write: POST " + path, "read: GET " + path + "/events",
		"dry run: DELETE " + path + "/events", "write: DELETE " + path + "/events",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}

	must(t, m.GetClient().List(ctx, &corev1.ConfigMapList{}))
	m.GetEventRecorder("test").Eventf(cm, nil, corev1.EventTypeNormal, "Tested", "Test", "hello")
	for _, class := range []reconciletest.Class{reconciletest.Watch, reconciletest.Discovery, reconciletest.Event, reconciletest.Election} {
		reconciletest.Eventually(t, func() error {
			if len(m.Requests(class)) == 0 {
				return fmt.Errorf("no %s among %v", class, m.Requests())
			}
			return nil
		})
	}
	m.ClearRequests()
	if writes := m.Requests(reconciletest.Write); len(writes) > 0 {
		t.Errorf("after ClearRequests: %v", writes)
	}
}

func TestQuietNamesTheObjectAndTheField(t *testing.T) {
	t.Parallel()
	c := shared(t)
	ns := c.Namespace(t)
	cm := configMap(ns, "clock")
	must(t, c.Client.Create(t.Context(), cm))
	// Within one second this handler looks settled.
	m := c.Run(t, onConfigMaps(func(ctx context.Context, c client.Client, cm *corev1.ConfigMap) error {
		now := time.Now().Format(time.RFC3339)
		if cm.Data["seen"] == now {
			return nil
		}
		return c.Patch(ctx, cm, client.RawPatch("application/merge-patch+json", fmt.Appendf(nil, `{"data":{"seen":%q}}`, now)))
	}), reconciletest.InNamespaces(ns))
	wantVerdict(t, func(spy testing.TB) {
		m.Converges(spy, func() error { return hasData(t, c, cm, "seen") })
	}, "failed: ", "PATCH /api/v1/namespaces/"+ns+"/configmaps/clock, which changes /data/seen")
}

func TestQuietHearsAPlainControllerThatWritesInEveryPass(t *testing.T) {
	t.Parallel()
	c := shared(t)
	cm := configMap(c.Namespace(t), "plain")
	must(t, c.Client.Create(t.Context(), cm))
	m := c.Run(t, func(_ context.Context, mgr manager.Manager) error {
		// The write changes nothing, so no event follows it.
		return builder.ControllerManagedBy(mgr).For(cm).Complete(ctrlreconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, mgr.GetClient().Update(ctx, cm.DeepCopy())
		}))
	}, reconciletest.InNamespaces(cm.Namespace))
	wantVerdict(t, m.Quiet, "failed: ", "PUT /api/v1/namespaces/"+cm.Namespace+"/configmaps/plain")
}

func hasData(t *testing.T, c *reconciletest.Cluster, cm *corev1.ConfigMap, key string) error {
	if err := c.Client.Get(t.Context(), client.ObjectKeyFromObject(cm), cm); err != nil || cm.Data[key] != "" {
		return err
	}
	return fmt.Errorf("%s has no %q", cm.Name, key)
}

// countToTwo takes two writes to finish.
func countToTwo(ctx context.Context, c client.Client, cm *corev1.ConfigMap) error {
	switch {
	case cm.Data["one"] == "":
		cm.Data = map[string]string{"one": "1"}
	case cm.Data["two"] == "":
		cm.Data["two"] = "2"
	default:
		return nil
	}
	return c.Update(ctx, cm)
}

func TestConvergedManagerIsQuietAfterARestart(t *testing.T) {
	t.Parallel()
	c := shared(t)
	cm := configMap(c.Namespace(t), "counter")
	must(t, c.Client.Create(t.Context(), cm))
	m := c.Run(t, onConfigMaps(countToTwo), reconciletest.InNamespaces(cm.Namespace))
	m.Converges(t, func() error { return hasData(t, c, cm, "two") })
	m = m.Restart(t)
	m.Quiet(t)
	if writes := m.Requests(reconciletest.Write); len(writes) > 0 {
		t.Errorf("writes after the restart: %v", writes)
	}
}

func TestFailEachWriteFailsEachWriteBothWays(t *testing.T) {
	t.Parallel()
	c := shared(t)
	var got []string
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		ns, outcome := c.Namespace(t), ""
		m := c.Run(t, nothing, fault)
		for _, name := range []string{"a", "b"} {
			failed := apierrors.IsInternalError(m.GetClient().Create(t.Context(), configMap(ns, name)))
			stored := reconciletest.Gone(t.Context(), c.Client, configMap(ns, name)) != nil
			if failed || !stored {
				outcome += fmt.Sprintf("%s failed=%t stored=%t", name, failed, stored)
			}
		}
		got = append(got, outcome)
	})
	want := []string{"a failed=true stored=false", "a failed=true stored=true", "b failed=true stored=false", "b failed=true stored=true", ""}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("runs (-want +got):\n%s", diff)
	}
}

func TestUserHasOnlyTheRightsThatItIsGiven(t *testing.T) {
	t.Parallel()
	c := shared(t)
	ns, user := c.Namespace(t), c.AddUser(t, "reader")
	wantVerdict(t, func(t testing.TB) { user.Kubectl(t, "get", "configmaps", "-n", ns) }, "failed: ", `User "reader" cannot list`)
	c.Kubectl(t, "create", "role", "reader", "-n", ns, "--verb=list", "--resource=configmaps")
	c.Kubectl(t, "create", "rolebinding", "reader", "-n", ns, "--role=reader", "--user=reader")
	reconciletest.Eventually(t, func() error { return user.Client.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(ns)) })
}

func TestManagerServesTheInstalledWebhooks(t *testing.T) {
	t.Parallel()
	c := shared(t)
	c.Run(t, func(_ context.Context, mgr manager.Manager) error {
		mgr.GetWebhookServer().Register("/guard", &admission.Webhook{Handler: admission.HandlerFunc(
			func(context.Context, admission.Request) admission.Response { return admission.Denied("not today") })})
		return nil
	})
	limits := &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace(t), Name: "limits"}}
	reconciletest.Eventually(t, func() error {
		if err := c.Client.Create(t.Context(), limits.DeepCopy(), client.DryRunAll); !strings.Contains(fmt.Sprint(err), "not today") {
			return fmt.Errorf("want the webhook's refusal, got: %w", err)
		}
		return nil
	})
}

func TestWorkloadsReachTheStatesThatKubectlWaitsFor(t *testing.T) {
	t.Parallel()
	c, ctx := shared(t), t.Context()
	ns := c.Namespace(t)
	labels := map[string]string{"app": "web"}
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main"}}},
	}
	web := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "web"},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: pod},
	}
	must(t, c.Client.Create(ctx, web))
	must(t, reconciletest.RollOut(ctx, c.Client, client.ObjectKeyFromObject(web)))
	c.Kubectl(t, "rollout", "status", "deployment/web", "-n", ns, "--timeout=1m")

	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	for condition, finish := range map[string]func(context.Context, client.Client, client.ObjectKey) error{
		"complete": reconciletest.CompleteJob, "failed": reconciletest.FailJob,
	} {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: condition}, Spec: batchv1.JobSpec{Template: *pod.DeepCopy()}}
		must(t, c.Client.Create(ctx, job))
		must(t, finish(ctx, c.Client, client.ObjectKeyFromObject(job)))
		c.Kubectl(t, "wait", "job/"+condition, "-n", ns, "--for=condition="+condition, "--timeout=1m")
	}
}
