// Command mirror runs the mirror operator against a kubeconfig.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/reconcilergen/reconciler-gen/examples/mirror"
)

func main() {
	var m mirror.Mirror
	flag.StringVar(&m.Home, "home", "mirror", "the namespace whose Secrets may be shared")
	flag.BoolVar(&m.Members, "members", false, "also serve the clusters whose kubeconfigs are in the home namespace")
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "mirror:", err)
		os.Exit(1)
	}
}

func run(m mirror.Mirror) error {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{Cache: m.Cache(), Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	if err := m.Setup(ctx, mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
