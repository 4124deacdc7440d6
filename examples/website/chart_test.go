package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const chart = "charts/website-operator"

// helm runs the real helm with a home of its own, and returns what it printed.
func helm(t *testing.T, kubeconfig string, args ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs helm on PATH: run hack/test.sh")
	}
	cmd := exec.CommandContext(t.Context(), "helm", args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func mustHelm(t *testing.T, kubeconfig string, args ...string) string {
	t.Helper()
	output, err := helm(t, kubeconfig, args...)
	if err != nil {
		t.Fatalf("helm %q: %v\n%s", args, err, output)
	}
	return output
}

func TestChartPassesLintAndChecksItsValues(t *testing.T) {
	t.Parallel()
	noCluster := filepath.Join(t.TempDir(), "none")
	monitored := "--set=metrics.enabled=true,metrics.serviceMonitor.enabled=true"
	mustHelm(t, noCluster, "lint", "--strict", chart)
	mustHelm(t, noCluster, "lint", "--strict", chart, "--values=testdata/values.yaml", monitored)
	if rendered := mustHelm(t, noCluster, "template", chart, monitored); !strings.Contains(rendered, "kind: ServiceMonitor") {
		t.Errorf("the chart has no ServiceMonitor:\n%s", rendered)
	}
	for value, words := range map[string]string{
		"replica=2":                           "replica",
		"watchNamespaces={Shop}":              "watchNamespaces",
		"metrics.serviceMonitor.enabled=true": "needs metrics.enabled",
	} {
		if output, err := helm(t, noCluster, "template", chart, "--set="+value); err == nil || !strings.Contains(output, words) {
			t.Errorf("%s should be refused with %q, but helm printed:\n%.500s", value, words, output)
		}
	}
}

func TestChartIsInstalledUpgradedAndUninstalled(t *testing.T) {
	t.Parallel()
	// An earlier release of the chart lacks a field of the CRD.
	earlier := filepath.Join(t.TempDir(), "earlier")
	must(t, os.CopyFS(earlier, os.DirFS(chart)))
	file := filepath.Join(earlier, "templates", "web.example.com_websites.yaml")
	content, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(content), " pages:", " files:")), 0o600))
	mustHelm(t, os.DevNull, "lint", earlier)

	cluster := reconciletest.Start(t, reconciletest.Options{})
	release := func(args ...string) { mustHelm(t, cluster.Kubeconfig, append(args, "--namespace=operators")...) }
	hasPages := func() bool { return strings.Contains(cluster.Kubectl(t, "get", crd, "--output=yaml"), " pages:") }
	runsSample := func(in installation, namespace string) {
		reconciletest.Eventually(t, in.answers(t, true, "", "apply", "--filename=sample.yaml", "--namespace="+namespace))
		in.Kubectl(t, "wait", "website/blog", "--namespace="+namespace, "--for=condition=Ready", "--timeout=2m")
		must(t, in.answers(t, false, "use a fixed tag", tryEdit(namespace, `"image": "blog:latest"`)...)())
		must(t, in.answers(t, true, "blog.example.com", "get", "websites.v2alpha1.web.example.com/blog",
			"--namespace="+namespace, "--output=jsonpath={.spec.ingress.host}")())
	}
	stop := func(p *process) {
		p.stop(t)
		if log := p.log(t); strings.Contains(log, "forbidden") {
			t.Errorf("a right is missing:\n%s", log)
		}
	}
	for _, namespace := range []string{"shop", "news"} {
		cluster.Kubectl(t, "create", "namespace", namespace)
	}
	reconciletest.PlayNodes(t, cluster, "default", "shop", "news")

	release("install", "web", earlier, "--create-namespace")
	if hasPages() {
		t.Fatal("the earlier CRD has the field already")
	}
	in := installed(t, cluster, "operators")
	operator := in.serve(t)
	release("upgrade", "web", chart)
	if !hasPages() {
		t.Fatal("the upgrade left the CRD as it was")
	}
	runsSample(in, "default")
	stop(operator)

	release("upgrade", "web", chart, "--values=testdata/values.yaml")
	in = installed(t, cluster, "operators")
	if in.pod.NodeSelector["pool"] != "system" || len(in.pod.Tolerations) != 1 || in.pod.Containers[0].Image != "web:1.10" {
		t.Errorf("the pod lacks some of the values: %+v", in.pod)
	}
	account := "--as=system:serviceaccount:operators:website-operator"
	reconciletest.Eventually(t, in.answers(t, false, "no", "auth", "can-i", account, "get", "secrets", "--namespace=default"))
	operator = in.serve(t)
	runsSample(in, "shop")
	runsSample(in, "news")
	must(t, in.answers(t, true, "", tryEdit("default", `"image": "blog:latest"`)...)())
	stop(operator)

	release("uninstall", "web")
	left := cluster.Kubectl(t, "get", "--all-namespaces", "--output=name",
		"validatingwebhookconfigurations,mutatingwebhookconfigurations,clusterroles,clusterrolebindings,rolebindings,services")
	if strings.Contains(left, "website-operator") {
		t.Errorf("the uninstall left some of its objects:\n%s", left)
	}
	reconciletest.Eventually(t, in.answers(t, true, "", tryEdit("shop", `"replicas": 1`)...))
}
