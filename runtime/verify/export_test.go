package verify

import (
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// Find is [Controller] with a seed. It returns the text of each finding, and does not fail the test for them.
func Find(t *testing.T, c *reconciletest.Cluster, controller operator.Controller, options Options, seed uint64) ([]string, error) {
	findings, err := find(t, c, controller, options, seed)
	var texts []string
	for _, f := range findings {
		texts = append(texts, f.String())
	}
	return texts, err
}
