package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// testdata/format1.jsonl is sample.yaml and its dependents, as this example left them
// at commit 3748633, where it was a plain loop with an applier.
func TestSiteOfTheFirstReleaseIsTakenOverUntouched(t *testing.T) {
	t.Parallel()
	s := &site{namespace: "default"}
	s.Cluster = restore(t, "testdata/format1.jsonl")
	versions := func() string {
		return s.kubectl(t, "get", "configmaps,secrets,services,deployments,jobs,ingresses", "--selector=app.kubernetes.io/instance=blog",
			"--output=custom-columns=:.kind,:.metadata.uid,:.metadata.resourceVersion", "--no-headers")
	}
	before := versions()
	if strings.Count(before, "\n") != 6 {
		t.Fatalf("want six dependents, have:\n%s", before)
	}
	if output, err := command(t, "plan", "--kubeconfig", s.Kubeconfig).CombinedOutput(); err != nil || !bytes.Contains(output, []byte("1 unchanged")) {
		t.Errorf("plan printed:\n%s\nerror: %v", output, err)
	}

	s.operator = s.Run(t, webv1ctrl.NewWebsiteController(&s.witness, operator.Options{}).Setup)
	s.kubectl(t, "wait", "website/blog", "--for=jsonpath={.status.observedGeneration}=1", "--timeout=2m")
	s.settles(t, apply.ReasonReady, "")
	if diff := cmp.Diff(before, versions()); diff != "" {
		t.Errorf("dependents were written (-before +after):\n%s", diff)
	}
	s.prunes(t)
}

// restore returns a control plane that holds the objects in file. They go straight to
// etcd, since the API server would give them other UIDs and resourceVersions.
func restore(t *testing.T, file string) *reconciletest.Cluster {
	t.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Skip("needs the etcd in $KUBEBUILDER_ASSETS: run hack/test.sh")
	}
	etcd := &envtest.Etcd{Path: filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "etcd"), DataDir: t.TempDir(), StartTimeout: time.Minute}
	must(t, etcd.Start())
	t.Cleanup(func() { _ = etcd.Stop() })
	put := func(key string, value []byte) {
		body, err := json.Marshal(map[string][]byte{"key": []byte(key), "value": value})
		must(t, err)
		response, err := http.Post(etcd.URL.JoinPath("v3/kv/put").String(), "application/json", bytes.NewReader(body))
		must(t, err)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Fatalf("etcd answers %s", response.Status)
		}
	}

	lines, err := os.ReadFile(file)
	must(t, err)
	next := 2 // An empty etcd is at revision 1, and each put adds one.
	for line := range bytes.Lines(lines) {
		var stored struct {
			Key      string
			Revision int
			Value    json.RawMessage
		}
		must(t, json.Unmarshal(line, &stored))
		for ; next < stored.Revision; next++ {
			put("padding", nil)
		}
		put(stored.Key, stored.Value)
		next++
	}
	return reconciletest.Start(t, reconciletest.Options{
		AddToScheme:    []func(*runtime.Scheme) error{addToScheme},
		CRDPaths:       []string{"config/web.example.com_websites.yaml"},
		APIServerFlags: map[string]string{"etcd-servers": etcd.URL.String()},
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
