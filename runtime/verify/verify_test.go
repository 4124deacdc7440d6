package verify_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
	"github.com/reconcilergen/reconciler-gen/runtime/verify"
	verifyv1 "github.com/reconcilergen/reconciler-gen/runtime/verify/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/fixture/generated/verifyv1ctrl"
)

var long = flag.Bool("long", false, "run the seeded tests with 20 seeds")

const (
	appSample     = "testdata/app.yaml"
	appDefinition = "internal/fixture/config/verify.example.com_apps.yaml"
)

var sharedCluster = reconciletest.Shared(reconciletest.Options{
	AddToScheme: []func(*runtime.Scheme) error{controllerOf(renderer{}).AddToScheme},
	CRDPaths:    []string{appDefinition},
})

func controllerOf(r verifyv1ctrl.AppRenderer) operator.Controller {
	return verifyv1ctrl.NewAppController(r, operator.Options{})
}

func eachSeed(t *testing.T, test func(t *testing.T, seed uint64)) {
	seeds := uint64(1)
	if *long {
		seeds = 20
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) {
			t.Parallel()
			test(t, seed+1)
		})
	}
}

// expectOne asserts that there is one finding, and that it has each of the words and none of those that begin with !.
func expectOne(t *testing.T, findings []string, err error, words ...string) {
	t.Helper()
	if err != nil || len(findings) != 1 {
		t.Fatalf("got the error %v and %d findings, want 1:\n%s", err, len(findings), strings.Join(findings, "\n\n"))
	}
	for _, word := range words {
		text, unwanted := strings.CutPrefix(word, "!")
		if strings.Contains(findings[0], text) == unwanted {
			t.Errorf("want %q in:\n%s", word, findings[0])
		}
	}
}

func expectNone(t *testing.T, findings []string, err error) {
	t.Helper()
	if err != nil || len(findings) > 0 {
		t.Errorf("got the error %v and the findings:\n%s", err, strings.Join(findings, "\n\n"))
	}
}

func TestEachBugIsFoundOnceAndItsMendedTwinIsNot(t *testing.T) {
	t.Parallel()
	const offline, onServer = false, true
	for _, test := range []struct {
		name        string
		build       func(example) verifyv1ctrl.AppRenderer
		needsServer bool
		words       []string
	}{
		{"an optional struct", example.optionalStruct, offline, []string{"It panics (spec.tls)", "bugs_test.go:", "version: v1", "!tenants", "!team"}},
		{"env from a map", example.envFromMap, offline, []string{"differently each time (spec.settings)", "of Deployment shop changes", "!tls"}},
		{"the time in a header", example.timeInHeader, offline, []string{"data.config of ConfigMap shop changes"}},
		{"a new password each time", example.newPasswordEachTime, offline, []string{"data.password of Secret shop changes"}},
		{"an unwired field", example.unwiredField, offline, []string{"It ignores a field (spec.settings)", "!tenants"}},
		{"a password in a URL", example.passwordInURL, offline, []string{"key password of the Secret database", "env[0].value", "!correct-horse"}},
		{"a suffix on a long name", example.suffixOnALongName, onServer, []string{"(metadata.name)", "no more than 63", "!tls"}},
		{"an object for each item", example.objectForEachItem, onServer, []string{"(spec.tenants)", "twice"}},
		{"a fixed name", example.fixedName, offline, []string{"both have the ConfigMap app-config", "name: xhop"}},
		{"a selector without the instance", example.selectorWithoutInstance, offline, []string{"matches the pods of Deployment xhop"}},
		{"a version in a selector", example.versionInSelector, onServer, []string{"another (spec.version)", "immutable", "version: v2"}},
		{"a config that is written once", example.configWrittenOnce, onServer, []string{"(spec.version)", `is "v1", and after a fresh install "v2"`}},
		{"a failure that is final", example.failureIsFinal, onServer, []string{"does not recover", "the App has failed"}},
		{"the time in status", example.timeInStatus, onServer, []string{"does not go quiet", "/status/note"}},
		{"a second certificate", example.secondCertificate, onServer, []string{"after a crash at POST", "Secret shop-ssl-internal"}},
		{"a Secret without an owner", example.secretWithoutOwner, onServer, []string{"Secret shop-token outlives its owner"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			options := verify.Options{Samples: []string{appSample, appDefinition}, Inert: []string{"spec"}}
			if test.name == "an unwired field" {
				options.Inert = nil
			}
			var cluster *reconciletest.Cluster
			if test.needsServer {
				if testing.Short() {
					t.Skip("needs the checks on a server")
				}
				cluster = sharedCluster(t)
			}
			eachSeed(t, func(t *testing.T, seed uint64) {
				findings, err := verify.Find(t, cluster, controllerOf(test.build(example{})), options, seed)
				expectOne(t, findings, err, test.words...)
				findings, err = verify.Find(t, cluster, controllerOf(test.build(example{mended: true})), options, seed)
				expectNone(t, findings, err)
			})
		})
	}
}

func TestFieldThatAConversionLosesIsFound(t *testing.T) {
	t.Parallel()
	render := func(_ context.Context, q *verifyv1.Queue, _ verifyv1ctrl.QueueReader) (verifyv1ctrl.QueueObjects, error) {
		return verifyv1ctrl.QueueObjects{ConfigMaps: config(q.Name, q.Spec.Topic).ConfigMaps}, nil
	}
	controller := verifyv1ctrl.NewQueueController(verifyv1ctrl.QueueRendererFunc(render), operator.Options{})
	find := func(t *testing.T, label string, seed uint64) ([]string, error) {
		sample := writeFile(t, "{apiVersion: verify.example.com/v1, kind: Queue, metadata: {name: q, labels: {"+label+": x}}, spec: {topic: t}}")
		options := verify.Options{Samples: []string{sample, "internal/fixture/config/verify.example.com_queues.yaml"}}
		return verify.Find(t, nil, controller, options, seed)
	}
	eachSeed(t, func(t *testing.T, seed uint64) {
		findings, err := find(t, verifyv1.ForgetfulLabel, seed)
		expectOne(t, findings, err, "loses a field (spec.region)", "from v2 through v1")
		findings, err = find(t, "mended", seed)
		expectNone(t, findings, err)
	})
}

func TestHugeSchemaIsSampled(t *testing.T) {
	t.Parallel()
	definition, err := os.ReadFile(appDefinition)
	if err != nil {
		t.Fatal(err)
	}
	const property = "              tenants:\n"
	rendersWith := func(extraFields int) int64 {
		var extra strings.Builder
		for i := range extraFields {
			fmt.Fprintf(&extra, "              extra%d: {type: object, properties: {flag: {type: boolean}}}\n", i)
		}
		larger := writeFile(t, strings.Replace(string(definition), property, extra.String()+property, 1))
		var renders atomic.Int64
		r := rendering(func(a *app) objects {
			renders.Add(1)
			return config(a.Name, fmt.Sprint(a.Spec.TLS.Port))
		})
		options := verify.Options{Samples: []string{appSample, larger}, Inert: []string{"spec"}}
		findings, err := verify.Find(t, nil, controllerOf(r), options, 1)
		expectOne(t, findings, err, "It panics (spec.tls)") // The sample's own fields come first.
		return renders.Load()
	}
	if small, large, huge := rendersWith(0), rendersWith(300), rendersWith(1200); large <= small || huge > large*11/10 {
		t.Errorf("the renderer was called %d, %d and %d times", small, large, huge)
	}
}

func TestOperatorLinksNoneOfVerify(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../examples/website").Output()
	if err != nil || !bytes.Contains(packages, []byte("/runtime/operator\n")) || bytes.Contains(packages, []byte("/runtime/verify")) {
		t.Errorf("go list gives the error %v and:\n%s", err, packages)
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "sample.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBadSampleIsAnErrorThatNamesItsFileAndField(t *testing.T) {
	t.Parallel()
	const head = "apiVersion: verify.example.com/v1\nkind: App\nmetadata: {name: shop}\n"
	controller := controllerOf(example{mended: true}.passwordInURL())
	for _, cluster := range []*reconciletest.Cluster{nil, sharedCluster(t)} {
		for content, want := range map[string]string{
			head + "spec: {version: v3}":                                 "spec.version",
			head + "spec: {version: v1, tenant: [a]}":                    "spec.tenant",
			head + "spec: {version: v1}":                                 "Secret default/database does not exist: add it to Options.Samples",
			head + "spec: [":                                             "line",
			"{apiVersion: v1, kind: Secret, metadata: {name: database}}": "must name a file with an owner of the kind App",
		} {
			file := writeFile(t, content)
			_, err := verify.Find(t, cluster, controller, verify.Options{Samples: []string{file, appDefinition}}, 1)
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), file) {
				t.Errorf("%q gives the error %v, want one with its file and %q", content, err, want)
			}
		}
	}
}

func TestWrappedErrNoDependentsIsAFailureAsInTheOperator(t *testing.T) {
	t.Parallel()
	find := func(returned error) ([]string, error) {
		r := renderer{AppRendererFunc: func(context.Context, *app, reader) (objects, error) { return objects{}, returned }}
		options := verify.Options{Samples: []string{appSample, appDefinition}, Inert: []string{"spec"}}
		return verify.Find(t, nil, controllerOf(r), options, 1)
	}
	findings, err := find(operator.ErrNoDependents)
	expectNone(t, findings, err)
	_, err = find(fmt.Errorf("it is switched off: %w", operator.ErrNoDependents))
	if err == nil || !strings.Contains(err.Error(), "it is switched off") {
		t.Errorf("got the error %v, want the renderer's", err)
	}
}
