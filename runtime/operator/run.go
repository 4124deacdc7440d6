package operator

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/ownercache"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/webhooks"
)

// renewDeadline is how long a leader tries to renew its Lease before it gives up. It is the manager's default.
const renewDeadline = 10 * time.Second

// caBundlePropagation is how long API servers are given to notice a new caBundle, which they watch.
const caBundlePropagation = 2 * time.Second

// errLogged is a failure that is already in the log, where plain text would spoil the JSON.
var errLogged = errors.New("see the log")

type runFlags struct {
	connection
	leaderElect                                  bool
	leaseNamespace                               string
	probeAddress, metricsAddress, webhookAddress string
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
	flags.StringVar(&f.webhookAddress, "webhook-address", ":9443",
		"the `address` of the webhooks, which are served only if the cluster has them installed")
	return cmd
}

func (p *program) run(cmd *cobra.Command, f runFlags, logger logr.Logger) error {
	config, ownNamespace, err := f.load(cmd)
	if err != nil {
		return err
	}
	server, err := webhooks.NewServer(config, webhooks.Options{
		Name: p.name, Address: f.webhookAddress, Propagation: caBundlePropagation, Logger: logger,
	})
	if err != nil {
		return err
	}
	options := p.managerOptions(f, ownNamespace)
	options.Logger, options.WebhookServer = logger, server
	if p.Manager != nil {
		p.Manager(&options)
	}
	mgr, err := p.newManager(config, options, server)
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
	if p.Setup != nil {
		if err := p.Setup(ctx, mgr); err != nil {
			return err
		}
	}
	if err := p.addProbes(mgr, options, server); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (p *program) managerOptions(f runFlags, ownNamespace string) manager.Options {
	options := manager.Options{
		Scheme:                        p.scheme,
		HealthProbeBindAddress:        f.probeAddress,
		LeaderElection:                f.leaderElect,
		LeaderElectionID:              p.name,
		LeaderElectionNamespace:       cmp.Or(f.leaseNamespace, ownNamespace),
		LeaderElectionReleaseOnCancel: true,
	}
	options.Metrics.BindAddress = cmp.Or(f.metricsAddress, "0") // Empty would mean port 8080 of every interface.
	if len(f.namespaces) > 0 {
		options.Cache.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range f.namespaces {
			options.Cache.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

// newManager takes the options as the program has left them.
func (p *program) newManager(
	config *rest.Config, options manager.Options, server *webhooks.Server,
) (manager.Manager, error) {
	needsWebhooks := slices.ContainsFunc(p.controllers, func(c Controller) bool { return c.core().hasWebhooks() })
	if options.WebhookServer != server && needsWebhooks {
		return nil, errors.New("Program.Manager replaces the webhook server, which admission and conversion need: " +
			"register your webhooks with that server in Program.Setup")
	}
	if options.LeaderElection && options.LeaderElectionResourceLockInterface == nil {
		lock, err := newLock(config, options)
		if err != nil {
			return nil, err
		}
		options.LeaderElectionResourceLockInterface = lock
	}
	return ownercache.NewManager(options, func(options manager.Options) (manager.Manager, error) {
		mgr, err := manager.New(config, options)
		return webhooks.Manager{Manager: mgr, Server: server, ServesConversion: true}, err
	})
}

// newLock returns a lock that records no Events.
// The manager's own lock would need the right to create them in the core group.
func newLock(config *rest.Config, options manager.Options) (resourcelock.Interface, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	holder := resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}
	return resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock,
		options.LeaderElectionNamespace, options.LeaderElectionID,
		holder, config, ptr.Deref(options.RenewDeadline, renewDeadline))
}
