package operator_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

type output struct {
	code           int
	stdout, stderr string
}

func execute(t *testing.T, stdin string, args []string, controllers ...operator.Controller) output {
	var stdout, stderr strings.Builder
	code := operator.Execute(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr, controllers...)
	return output{code, stdout.String(), stderr.String()}
}

func (o output) expect(t *testing.T, code int, words ...string) {
	t.Helper()
	if o.code != code {
		t.Errorf("the exit code is %d, want %d; the output is:\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	expectWords(t, o.stdout+o.stderr, words...)
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadCommandLineNamesItsCause(t *testing.T) {
	absent := "--kubeconfig=" + filepath.Join(t.TempDir(), "absent.kubeconfig")
	for _, test := range []struct {
		args  []string
		words string
	}{
		{[]string{absent}, `"msg":"The operator failed"`},
		{[]string{"run", absent}, "absent.kubeconfig"},
		{[]string{"plan", absent}, "absent.kubeconfig"},
		{[]string{"plna", absent}, `unknown command "plna"`},
		{[]string{"plan", absent, "--output=yaml"}, "text or json"},
		{[]string{"run", absent, "--namespace="}, "--namespace is empty"},
		{[]string{"run", absent, "--namespace=a,B"}, "is not the name of a namespace"},
		{[]string{"migrate", absent}, "converts no kind"},
		{[]string{"migrate", absent, "Gadget"}, `"Gadget" is none of the kinds`},
		{[]string{"migrate", absent, "widget"}, "absent.kubeconfig"},
		{[]string{"render"}, "at least 1 arg"},
	} {
		execute(t, "", test.args, controllerOf(copies)).expect(t, 2, test.words)
	}

	args := []string{"render", "-"}
	execute(t, "", args).expect(t, 2, "at least one controller")
	execute(t, "", args, nil).expect(t, 2, "none may be nil")
	execute(t, "", args, controllerOf(copies), controllerOf(copies)).expect(t, 2, "two controllers for this kind")
	execute(t, "", args, controllerOf(pointerReceiver{copies})).expect(t, 2, "pointer receiver")
}

var defaultText = flag.String("default-text", "", "a flag of the program, which its renderer reads")

func TestProgramMayHaveFlagsOfItsOwn(t *testing.T) {
	controller := controllerOf(render(func(ctx context.Context, w *widget, read reader) (objects, error) {
		w.Spec.Text = *defaultText
		return copies(ctx, w, read)
	}))
	execute(t, "{apiVersion: test.example.com/v1, kind: Widget, metadata: {name: w}}", []string{"render", "-", "--default-text=flagged"}, controller).
		expect(t, 0, "text: flagged")
}

func TestRunLeadsInItsNamespacesUntilItIsStopped(t *testing.T) {
	s := newSpace(t)
	other := space{s.Cluster, t, s.Namespace(t)}
	other.create(&widget{ObjectMeta: named("w")})
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	s.must(err)
	defer logFile.Close()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	exit := make(chan int, 1)
	args := []string{"--kubeconfig", s.Kubeconfig, "--namespace", s.namespace, "--lease-namespace", s.namespace, "--probe-address=127.0.0.1:0"}
	go func() { exit <- operator.Execute(ctx, args, nil, io.Discard, logFile, controllerOf(copies)) }()
	s.create(&widget{ObjectMeta: named("w")})
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))

	holder := func() string {
		var lease coordinationv1.Lease
		s.must(s.get("test-operator", &lease))
		return *lease.Spec.HolderIdentity
	}
	if holder() == "" {
		t.Error("it works without the Lease")
	}
	if stop(); <-exit != 0 || holder() != "" {
		t.Errorf("it did not stop cleanly; the Lease is held by %q", holder())
	}
	if other.holds("w", "")() == nil {
		t.Error("it worked outside --namespace")
	}
	log, err := os.ReadFile(logFile.Name())
	s.must(err)
	for line := range strings.Lines(string(log)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("want JSON, but the log has: %s", line)
		}
	}
	expectWords(t, string(log), fmt.Sprintf("%q:%q", "controller", "widget"))
}
