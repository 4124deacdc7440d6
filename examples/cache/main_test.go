package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/examples/cache/controller"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// runMain makes the test binary be the operator, which saves linking a second one.
const runMain = "CACHE_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		main()
		return
	}
	m.Run()
}

// expect runs the operator, which must exit with status and print something that matches pattern.
func expect(t *testing.T, status int, pattern string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = []string{runMain + "=1"}
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).Match(output) {
		t.Errorf("%s: want status %d and %s, got %s and:\n%s", strings.Join(args, " "), status, pattern, cmd.ProcessState, output)
	}
}

func TestSampleRendersWithNoCluster(t *testing.T) {
	expect(t, 0, `(?s)kind: Job.*password: \(hidden\).*kind: Deployment.*kind: Service.*release: \(hidden\)`, "render", "config/sample.yaml")
}

func TestPlanKnowsThePasswordOfARunningRelease(t *testing.T) {
	caches := controller.NewCache()
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{caches.AddToScheme},
		CRDPaths:    []string{"config/cache.example.com_caches.yaml"},
	})
	reconciletest.PlayNodes(t, cluster)
	cluster.Kubectl(t, "apply", "--filename=config/sample.yaml")
	expect(t, 1, `\+ create Deployment default/sample-cache`, "plan", "--kubeconfig", cluster.Kubeconfig)

	mgr := cluster.Run(t, caches.Setup)
	cluster.Kubectl(t, "wait", "cache/sample", "--for=condition=Ready", "--timeout=2m")
	mgr.Quiet(t)
	mgr.Stop()
	expect(t, 0, "1 unchanged", "plan", "--kubeconfig", cluster.Kubeconfig)

	cluster.Kubectl(t, "patch", "cache/sample", "--type=merge", `--patch={"spec": {"values": {"maxMemory": "1gb"}}}`)
	expect(t, 1, `(?s)update Secret default/sample-cache\n +data\[valkey.conf\]: [^\n]*\n  \S.*Pods would restart in:`, "plan", "--kubeconfig", cluster.Kubeconfig)
}
