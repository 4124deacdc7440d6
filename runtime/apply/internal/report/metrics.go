package report

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// No label holds an object's name, so the number of series does not grow with the cluster.
var (
	writes = counter("writes_total", "Objects created, updated, recreated, deleted or released.",
		"kind", "action")
	objectErrors    = counter("errors_total", "Objects that a pass reported an error for.", "kind")
	wakeUps         = counter("wakeups_total", "Times that a dependent woke its owner.", "kind", "cause")
	deferredRepairs = counter("deferred_repairs_total",
		"Repairs put off because another writer keeps undoing them.", "kind")

	rollouts = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: metricPrefix + "rollouts",
		Help: "Owners that have a place among the paced rollouts, and that wait for a place.",
	}, []string{"manager", "state"})

	passSeconds = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    metricPrefix + "pass_seconds",
		Help:    "Duration of calls of Apply and Delete.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
	}, []string{"manager"})
)

const metricPrefix = "reconciler_gen_apply_"

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	options := prometheus.CounterOpts{Name: metricPrefix + name, Help: help}
	return promauto.With(metrics.Registry).NewCounterVec(options, append([]string{"manager"}, labels...))
}
