// Package controller says what must exist for each of the operator's kinds.
package controller

import (
	"context"
	"embed"

	cachev1 "github.com/reconcilergen/reconciler-gen/examples/cache/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/cache/generated/cachev1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
)

//go:embed all:charts/cache
var cacheFiles embed.FS

// Whoever may edit a Cache controls the values, and so can do all that these options allow.
var cacheChart = chart.Must(chart.New(nil, cacheFiles, chart.Options{}))

// NewCache returns the controller for Cache objects.
func NewCache() operator.Controller {
	return cachev1ctrl.NewCacheController(cachev1ctrl.CacheRendererFunc(renderCache), operator.Options{})
}

// renderCache returns all that must exist for obj. What it no longer returns is pruned.
// If other values render or look up another kind, add it to "owns" or "reads" in codegen.yaml.
func renderCache(ctx context.Context, obj *cachev1.Cache, _ cachev1ctrl.CacheReader) (cachev1ctrl.CacheObjects, error) {
	objects, err := cacheChart.Render(ctx, obj, obj.Spec.Values)
	return cachev1ctrl.CacheObjects{Manifests: objects}, err
}
