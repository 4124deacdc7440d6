package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// serve runs the operator as its pod would, with the Service leading to it on loopback. It returns once it is ready.
func (in installation) serve(t *testing.T) *process {
	t.Helper()
	address := reconciletest.ReserveAddress(t)

	in.Kubectl(t, "patch", "service/website-operator-webhook", "--namespace="+in.namespace,
		`--patch={"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}`)
	setPort := func(object, clientConfig string) {
		patch := fmt.Sprintf(`[{"op": "add", "path": "%s/clientConfig/service/port", "value": %d}]`, clientConfig, address.Port())
		in.Kubectl(t, "patch", object, "--type=json", "--patch="+patch)
	}
	setPort(webhooks, "/webhooks/0")
	setPort(webhooks, "/webhooks/1")
	setPort(crd, "/spec/conversion/webhook")

	p := start(t, in, "--metrics-address=0", "--webhook-address="+address.String())
	p.awaitProbe(t, in.pod.Containers[0].ReadinessProbe)
	return p
}

// answers returns a check that kubectl succeeds or fails as wanted, and prints the words.
func (in installation) answers(t *testing.T, succeeds bool, words string, args ...string) func() error {
	return func() error {
		output, err := in.KubectlCommand(t.Context(), args...).CombinedOutput()
		if (err == nil) != succeeds || !strings.Contains(string(output), words) {
			return errors.Join(fmt.Errorf("kubectl %q should print %q, and printed:\n%s", args, words, output), err)
		}
		return nil
	}
}

// tryEdit returns the arguments of a dry run that changes the sample's spec.
func tryEdit(namespace, fields string) []string {
	return []string{
		"patch", "website/blog", "--namespace=" + namespace, "--dry-run=server", "--type=merge",
		`--patch={"spec": {` + fields + `}}`,
	}
}

func TestDeployedProgramAnswersKubectl(t *testing.T) {
	t.Parallel()
	cluster := reconciletest.Start(t, reconciletest.Options{})
	cluster.Kubectl(t, "apply", "--server-side", "--kustomize=config")
	in := installed(t, cluster, "website-system")
	operator := in.serve(t)
	reconciletest.PlayNodes(t, cluster, "default")
	reconciletest.Eventually(t, in.answers(t, true, "", "apply", "--filename=sample.yaml"))
	in.Kubectl(t, "wait", "website/blog", "--for=condition=Ready", "--timeout=2m")

	// The preview admits whatever it cannot judge within seconds, so a loaded machine may need another try.
	t.Run("what can never work is refused", func(t *testing.T) {
		reconciletest.Eventually(t, in.answers(t, false, `Invalid value: "my page"`, tryEdit("default", `"pages": {"my page": ""}`)...))
	})
	t.Run("a restart gets a warning", func(t *testing.T) {
		reconciletest.Eventually(t, in.answers(t, true, "Warning: the pods of Deployment", tryEdit("default", `"image": "blog:2"`)...))
	})
	t.Run("ValidateWebsite refuses", func(t *testing.T) {
		must(t, in.answers(t, false, "use a fixed tag", tryEdit("default", `"image": "blog:latest"`)...)())
	})
	t.Run("each version shows what the other wrote", func(t *testing.T) {
		const next = "websites.v2alpha1.web.example.com/blog"
		must(t, in.answers(t, true, "blog.example.com", "get", next, "--output=jsonpath={.spec.ingress.host}")())
		in.Kubectl(t, "patch", next, "--type=merge", `--patch={"spec": {"server": {"replicas": 7}}}`)
		must(t, in.answers(t, true, "7 blog-env", "get", "website/blog",
			"--output=jsonpath={.spec.replicas} {.spec.envSecretName}")())
		must(t, in.answers(t, false, "use a fixed tag",
			"patch", next, "--type=merge", `--patch={"spec": {"server": {"image": "blog:latest"}}}`)())
	})

	operator.stop(t)
	if log := operator.log(t); strings.Contains(log, "forbidden") {
		t.Errorf("a right is missing:\n%s", log)
	}
	const down = "failed calling webhook"
	t.Run("with the operator down, only a change of the spec waits", func(t *testing.T) {
		must(t, in.answers(t, false, down, tryEdit("default", `"replicas": 1`)...)())
		in.Kubectl(t, "label", "website/blog", "team=web")
		in.Kubectl(t, "patch", "website/blog", "--type=merge", `--patch={"metadata": {"finalizers": ["a.b/c", "a.b/d"]}}`)
		in.Kubectl(t, "patch", "website/blog", "--type=merge", `--patch={"metadata": {"finalizers": ["a.b/c"]}}`)
		in.Kubectl(t, "delete", "website/blog", "--wait=false")
		in.Kubectl(t, "patch", "website/blog", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	})
	t.Run("the same conditions hold for a kind that has no generation", func(t *testing.T) {
		in.Kubectl(t, "create", "configmap", "plain", "--from-literal=a=b")
		in.Kubectl(t, "patch", webhooks, "--type=json", `--patch=[{"op": "add", "path": "/webhooks/1/rules/-", "value":
			{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["UPDATE"]}}]`)
		for _, patch := range []string{`{"data": {"a": "c"}}`, `{"data": null}`, `{"immutable": true}`} {
			reconciletest.Eventually(t, in.answers(t, false, down, "patch", "configmap/plain", "--dry-run=server", "--patch="+patch))
		}
		in.Kubectl(t, "label", "configmap/plain", "team=web")
	})
}

func TestKustomizeMovesTheWebhooksWithTheOperator(t *testing.T) {
	t.Parallel()
	overlay := t.TempDir()
	must(t, os.CopyFS(filepath.Join(overlay, "base"), os.DirFS("config")))
	must(t, os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte("{namespace: moved, resources: [base]}"), 0o600))
	kubectl := filepath.Join(reconciletest.Assets(t), "kubectl")
	output, err := exec.CommandContext(t.Context(), kubectl, "kustomize", overlay).CombinedOutput()
	// The Service itself, two webhooks and the conversion.
	references := regexp.MustCompile(`name: website-operator-webhook\n +namespace: moved\n`).FindAll(output, -1)
	if err != nil || len(references) != 4 || strings.Contains(string(output), "website-system") {
		t.Errorf("want the Service four times in the new namespace, and nothing in the old; error: %v; output:\n%s", err, output)
	}
}
