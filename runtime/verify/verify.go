// Package verify finds the bugs of a declared controller, with no test written for it.
//
// It derives owners from samples and from the schema of their CRD: each field absent, empty, at its bounds
// and with each value of an enum. It renders them all, plans them with dry runs, and takes a few through
// updates, crashes and deletion on a real API server. docs/verifying.md lists what it finds.
package verify

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// seedVariable names the environment variable that has the seed.
const seedVariable = "RECONCILER_GEN_SEED"

// Options say what to verify a controller with.
type Options struct {
	// Samples are files of valid owners, and of the inputs that they need. With no cluster, the
	// owners' CRD is looked for in these files, and then in the other files of their folders.
	Samples []string
	// Inert are fields that rightly change nothing, such as spec.description, and fields of status that rightly
	// depend on the owner's past, such as status.failovers. A field stands for all that is below it.
	Inert []string
}

// Controller fails the test for each bug that it finds in controller.
//
// c must have the CRD and the controller's types. If c is nil, or under -short, it runs only the checks that need
// no server. Otherwise it really runs the controller's polls and actions, so give the controller a stand-in for
// whatever is outside the cluster.
//
// The same seed makes the same choices. It is 1 unless RECONCILER_GEN_SEED has another.
func Controller(t *testing.T, c *reconciletest.Cluster, controller operator.Controller, options Options) {
	t.Helper()
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv(seedVariable), "1"), 10, 64)
	if err != nil {
		t.Fatalf("%s must be a number: %v", seedVariable, err)
	}
	began := time.Now()
	findings, err := find(t, c, controller, options, seed)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("Verified in %s", time.Since(began).Round(time.Millisecond))
	for _, f := range findings {
		t.Errorf("%s\nTo repeat it: %s=%d", f, seedVariable, seed)
	}
}

// A verifier is one run over one controller.
type verifier struct {
	t          *testing.T
	controller binding.Inspection
	inert      []string
	scheme     *runtime.Scheme
	random     *rand.Rand
	// schemas has the CRD's schemas, by version. It is empty if there is no CRD.
	schemas map[string]schemaOf
	// server is nil if only the checks that need none are run.
	server *server
	findings
}

func find(
	t *testing.T, c *reconciletest.Cluster, controller operator.Controller, options Options, seed uint64,
) ([]finding, error) {
	t.Helper()
	if controller == nil {
		return nil, errors.New("the controller is nil")
	}
	inspection, err := operator.Inspect(controller)
	if err != nil {
		return nil, err
	}
	v := &verifier{
		t: t, controller: inspection, inert: options.Inert,
		scheme: runtime.NewScheme(), random: rand.New(rand.NewPCG(seed, 0)),
	}
	if err := errors.Join(clientgoscheme.AddToScheme(v.scheme), controller.AddToScheme(v.scheme)); err != nil {
		return nil, err
	}
	samples, err := v.prepare(c, options.Samples)
	if err != nil {
		return nil, err
	}

	for _, s := range samples {
		v.derive(s)
		v.checkPanics(s)
		v.checkSecrets(s)
		v.checkVersions(s)
	}
	stable := v.checkStability(samples)
	v.checkIgnoredFields(samples)
	for _, s := range samples {
		v.checkNeighbours(s)
		if v.server == nil {
			continue
		}
		v.checkValidity(s)
		// A rendering that keeps changing would be found again by each of those checks.
		if stable && s.base.works() {
			v.checkLifecycle(s)
		}
	}
	return v.found, nil
}

// prepare finds every mistake in the arguments, before anything is varied.
func (v *verifier) prepare(c *reconciletest.Cluster, files []string) ([]*sample, error) {
	documents, err := readFiles(files)
	if err != nil {
		return nil, err
	}
	if err := v.loadSchemas(c, documents, files); err != nil {
		return nil, err
	}
	if c != nil && !testing.Short() {
		v.server, err = v.connect(c)
		if err != nil {
			return nil, err
		}
	}
	samples, err := v.samplesOf(documents)
	if err == nil && len(samples) == 0 {
		err = fmt.Errorf("Options.Samples is %q, and must name a file with an owner of the kind %s",
			files, v.controller.For.GVK.Kind)
	}
	return samples, err
}
