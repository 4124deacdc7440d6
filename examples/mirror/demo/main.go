// Command demo shows the mirror at work on a throw-away control plane. Run it with hack/demo.sh mirror.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/reconcilergen/reconciler-gen/examples/mirror"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	showSecrets  = "get secrets --all-namespaces"
	showAccounts = "get serviceaccount builder -n team -o custom-columns=NAME:.metadata.name,PULL-SECRETS:.imagePullSecrets[*].name"
)

// A step runs kubectl commands, waits unseen for the mirror, and shows the outcome.
type step struct {
	title          string
	do, wait, show []string
}

var steps = []step{{
	title: "A team opts in. Its ServiceAccount has a pull secret of its own.",
	do: []string{
		"create namespace mirror",
		"create namespace team",
		"label namespace team " + mirror.FromLabel + "=mirror",
		"create serviceaccount builder -n team",
		`patch serviceaccount builder -n team -p {"imagePullSecrets":[{"name":"their-own"}]}`,
	},
}, {
	title: "A Secret is shared: it is copied, and listed on the ServiceAccount.",
	do: []string{
		"create secret docker-registry registry -n mirror --docker-server=registry.example.com --docker-username=demo --docker-password=demo",
		"label secret registry -n mirror " + mirror.ShareLabel + "=true",
	},
	wait: []string{"serviceaccount/builder --for=jsonpath={.imagePullSecrets[1].name}=registry"},
	show: []string{showSecrets, showAccounts},
}, {
	title: "Someone deletes the copy: it comes back.",
	do:    []string{"delete secret registry -n team --wait=false"},
	wait:  []string{"secret/registry --for=create"},
	show:  []string{showSecrets},
}, {
	title: "The source is deleted: its finalizer holds it until the copy is gone.",
	do:    []string{"delete secret registry -n mirror"},
	wait:  []string{"serviceaccount/builder --for=jsonpath={.imagePullSecrets[-1].name}=their-own"},
	show:  []string{showSecrets, showAccounts},
}}

func main() {
	if err := run(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(out io.Writer) error {
	fmt.Fprintln(out, "Starting a control plane on loopback...")
	cluster, err := reconciletest.Launch(reconciletest.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	return demonstrate(context.Background(), out, cluster)
}

func demonstrate(ctx context.Context, out io.Writer, cluster *reconciletest.Cluster) error {
	ctx, stop := context.WithTimeout(ctx, 5*time.Minute)
	defer stop()
	m := mirror.Mirror{Home: "mirror"}
	mgr, err := manager.New(cluster.Config, manager.Options{Cache: m.Cache(), Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	if err := m.Setup(ctx, mgr); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return mgr.Start(ctx) })
	group.Go(func() error {
		defer stop()
		for _, s := range steps {
			fmt.Fprintf(out, "\n# %s\n", s.title)
			if err := s.play(ctx, out, cluster); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func (s step) play(ctx context.Context, out io.Writer, cluster *reconciletest.Cluster) error {
	kubectl := func(out io.Writer, prefix string, lines []string) error {
		for _, line := range lines {
			output, err := cluster.KubectlCommand(ctx, strings.Fields(prefix+line)...).CombinedOutput()
			if err != nil {
				return fmt.Errorf("kubectl %s%s: %w\n%s", prefix, line, err, output)
			}
			fmt.Fprintf(out, "$ kubectl %s\n%s", line, output)
		}
		return nil
	}
	if err := kubectl(out, "", s.do); err != nil {
		return err
	}
	if err := kubectl(io.Discard, "wait -n team --timeout=1m ", s.wait); err != nil {
		return err
	}
	return kubectl(out, "", s.show)
}
