package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// runMain makes the test binary be the operator, which saves linking a second one.
const runMain = "WEBSITE_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		main()
		return
	}
	m.Run()
}

// One lookup of a method by a name that is not constant makes the program a quarter larger.
func TestLinkerCanDropUnusedMethods(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-dumpdep", "-o", filepath.Join(t.TempDir(), "operator")).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "-> main.main") {
		t.Fatalf("the linker did not list what it keeps: %v\n%.1000s", err, output)
	}
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, "<ReflectMethod>") {
			t.Fatalf("the linker keeps every exported method, because of %s", line)
		}
	}
}

func TestProgramRunsAsDeployed(t *testing.T) {
	t.Parallel()
	in := install(t)
	// The operator's pods exist only if the namespace's Pod Security level admits them.
	in.Kubectl(t, "wait", "--namespace=website-system", "deployment/website-operator", "--for=jsonpath={.status.replicas}=2", "--timeout=2m")

	leader := start(t, in, "--metrics-address=127.0.0.1:0")
	leader.awaitLog(t, `(?i)successfully acquired lease`)
	standby := start(t, in)
	for _, p := range []*process{leader, standby} {
		p.awaitProbe(t, in.pod.Containers[0].LivenessProbe)
		p.awaitProbe(t, in.pod.Containers[0].ReadinessProbe)
	}

	in.Kubectl(t, "apply", "--filename=sample.yaml")
	in.Kubectl(t, "wait", "job/blog-migration", "--for=create", "--timeout=2m")
	leader.awaitLog(t, "Created a dependent")
	if log := standby.log(t); strings.Contains(log, "Starting workers") {
		t.Fatalf("the standby works too:\n%s", log)
	}

	leader.stop(t)
	in.Kubectl(t, "patch", "website/blog", "--type=merge", `--patch={"spec": {"migration": null}}`)
	in.Kubectl(t, "wait", "deployment/blog", "--for=create", "--timeout=2m")
	standby.stop(t)
	for line := range strings.Lines(leader.log(t) + standby.log(t)) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "forbidden") {
			t.Errorf("want JSON and no missing right, but the log has: %s", line)
		}
	}
	const metrics = "Serving metrics server"
	if asked, unasked := strings.Contains(leader.log(t), metrics), strings.Contains(standby.log(t), metrics); !asked || unasked {
		t.Errorf("metrics are served with the flag: %t; without it: %t", asked, unasked)
	}

	t.Run("a name that its Service could not have is refused", func(t *testing.T) {
		create := in.KubectlCommand(t.Context(), "create", "--filename=-")
		create.Stdin = strings.NewReader("{apiVersion: web.example.com/v1, kind: Website, metadata: {name: my.blog}, spec: {image: blog}}")
		if output, err := create.CombinedOutput(); err == nil || !strings.Contains(string(output), "no dot") {
			t.Errorf("kubectl create printed %q; error: %v", output, err)
		}
	})
}

func TestSampleRendersWithNoCluster(t *testing.T) {
	output, err := command(t, "render", "sample.yaml").CombinedOutput()
	kinds := regexp.MustCompile(`(?m)^kind: (.*)$`).FindAllString(string(output), -1)
	want := []string{"kind: ConfigMap", "kind: Secret", "kind: Service", "kind: Deployment", "kind: Job", "kind: Ingress"}
	if err != nil || !slices.Equal(kinds, want) || !strings.Contains(string(output), "password: (hidden)") {
		t.Errorf("want %q and a hidden password; error: %v; output:\n%s", want, err, output)
	}
}

// A process is the operator, with the arguments and the account of its Deployment.
type process struct {
	cmd     *exec.Cmd
	logFile string
}

// command returns the operator's program with the given arguments.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), runMain+"=true")
	return cmd
}

func start(t *testing.T, in installation, args ...string) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	// In a pod, the Lease's namespace would be the pod's.
	local := []string{"--kubeconfig=" + in.account.Kubeconfig, "--lease-namespace=" + in.namespace, "--probe-address=127.0.0.1:0"}
	cmd := command(t, slices.Concat(in.pod.Containers[0].Args, local, args)...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return &process{cmd: cmd, logFile: log.Name()}
}

func (p *process) stop(t *testing.T) {
	t.Helper()
	if err := errors.Join(p.cmd.Process.Signal(syscall.SIGTERM), p.cmd.Wait()); err != nil {
		t.Fatalf("stopping the operator: %v\n%s", err, p.log(t))
	}
}

func (p *process) log(t *testing.T) string {
	t.Helper()
	log, err := os.ReadFile(p.logFile)
	if err != nil {
		t.Fatal(err)
	}
	return string(log)
}

// awaitLog returns the first match of pattern, and its groups.
func (p *process) awaitLog(t *testing.T, pattern string) (match []string) {
	t.Helper()
	reconciletest.Eventually(t, func() error {
		log := p.log(t)
		if match = regexp.MustCompile(pattern).FindStringSubmatch(log); match == nil {
			return fmt.Errorf("nothing matches %s in:\n%s", pattern, log)
		}
		return nil
	})
	return match
}

// awaitProbe repeats the probe until it succeeds, as a kubelet does: the probes are served before the operator is ready.
func (p *process) awaitProbe(t *testing.T, probe *corev1.Probe) {
	t.Helper()
	address := p.awaitLog(t, `"name":"health probe","addr":"(.+?)"`)[1]
	reconciletest.Eventually(t, func() error {
		response, err := http.Get("http://" + address + probe.HTTPGet.Path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s; the log has:\n%s", probe.HTTPGet.Path, response.Status, p.log(t))
		}
		return nil
	})
}
