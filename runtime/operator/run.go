package operator

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// renewDeadline is how long a leader tries to renew its Lease before it gives up. It is the manager's default.
const renewDeadline = 10 * time.Second

// errLogged is a failure that is already in the log, where plain text would spoil the JSON.
var errLogged = errors.New("see the log")

type runFlags struct {
	connection
	leaderElect                                  bool
	leaseNamespace, probeAddress, metricsAddress string
}

func (p *program) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the controllers until SIGINT or SIGTERM",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			logger := p.startLogging(cmd)
			if err := p.run(cmd, f, logger); err != nil {
				logger.Error(err, "The operator failed")
				return errLogged
			}
			return nil
		},
	}
	f.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.leaderElect, "leader-elect", true, "work only while holding the Lease")
	flags.StringVar(&f.leaseNamespace, "lease-namespace", "",
		"the `namespace` of the Lease (default: the pod's namespace, or the namespace of the kubeconfig's context)")
	flags.StringVar(&f.probeAddress, "probe-address", ":8081", "the `address` of /healthz and /readyz, or 0 for none")
	flags.StringVar(&f.metricsAddress, "metrics-address", "0",
		"the `address` of /metrics, which is open to all who can reach it, or 0 for none")
	return cmd
}

func (p *program) run(cmd *cobra.Command, f runFlags, logger logr.Logger) error {
	config, ownNamespace, err := f.load(cmd)
	if err != nil {
		return err
	}
	options := manager.Options{Scheme: p.scheme, Logger: logger, HealthProbeBindAddress: f.probeAddress}
	options.Metrics.BindAddress = cmp.Or(f.metricsAddress, "0") // Empty would mean port 8080 of every interface.
	if len(f.namespaces) > 0 {
		options.Cache.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range f.namespaces {
			options.Cache.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	if f.leaderElect {
		lock, err := newLock(config, cmp.Or(f.leaseNamespace, ownNamespace), p.name)
		if err != nil {
			return err
		}
		options.LeaderElection = true
		options.LeaderElectionID = p.name
		options.LeaderElectionResourceLockInterface = lock
		options.LeaderElectionReleaseOnCancel = true
	}

	mgr, err := manager.New(config, options)
	if err != nil {
		return err
	}
	err = errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	for _, c := range p.controllers {
		c.core().namespaces = f.namespaces
		if err := c.Setup(ctx, mgr); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

// newLock returns a lock that records no Events.
// The manager's own lock would need the right to create them in the core group.
func newLock(config *rest.Config, namespace, name string) (resourcelock.Interface, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	holder := resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}
	return resourcelock.NewFromKubeconfig(
		resourcelock.LeasesResourceLock, namespace, name, holder, config, renewDeadline)
}
