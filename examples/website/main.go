// Website is an operator that runs a web server for each Website object.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

//go:generate go run ../../generator/cmd/reconciler-gen
//go:generate ../../hack/tool.sh controller-gen crd rbac:roleName=website-operator paths=./... output:dir=config

// Leader election.
// +kubebuilder:rbac:namespace=website-system,groups=coordination.k8s.io,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:namespace=website-system,groups="",resources=events,verbs=create;patch

func main() {
	options := ctrl.Options{
		Scheme:                        runtime.NewScheme(),
		LeaderElectionID:              controller.Name,
		LeaderElectionReleaseOnCancel: true,
	}
	flag.BoolVar(&options.LeaderElection, "leader-elect", true, "work only while holding the lease")
	flag.StringVar(&options.LeaderElectionNamespace, "lease-namespace", "website-system", "the namespace of the lease")
	flag.StringVar(&options.HealthProbeBindAddress, "probe-address", "0", "where to serve /healthz and /readyz, or 0 for nowhere")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-address", "0", "where to serve /metrics, or 0 for nowhere")
	flag.Parse()

	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)

	if err := run(ctrl.SetupSignalHandler(), options); err != nil {
		logger.Error(err, "The operator failed")
		os.Exit(1)
	}
}

func run(ctx context.Context, options ctrl.Options) error {
	if err := errors.Join(clientgoscheme.AddToScheme(options.Scheme), webv1.AddToScheme(options.Scheme)); err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	applier, err := apply.New(mgr, apply.Options{FieldManager: controller.Name})
	if err != nil {
		return err
	}
	if err := controller.Run(ctx, mgr, applier); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
