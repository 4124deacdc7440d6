package operator

import (
	"context"
	"io"

	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
)

// Plan returns what the command plan would print for this controller. It is no part of [Controller]:
// tests in other packages reach it by a type assertion, since [Main] would end their process.
func (c *controller[S, T]) Plan(ctx context.Context, in cluster.Cluster, namespaces ...string) (report.Report, error) {
	p := &program{controllers: []Controller{c}}
	return p.plan(ctx, in, namespaces, io.Discard)
}
