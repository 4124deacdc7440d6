package reconciletest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/webhooks"
)

const (
	logVerbosity = 4
	// logTail is how many lines of the log a failed test prints.
	logTail = 60
)

// A Setup adds the code under test to a manager that has not started. Its ctx ends when the manager is stopped.
type Setup func(ctx context.Context, mgr manager.Manager) error

// An Option changes what a manager is made from.
type Option func(*rest.Config, *manager.Options)

// InNamespaces limits the manager's cache, so that it does not see other tests' objects.
func InNamespaces(names ...string) Option {
	return func(_ *rest.Config, options *manager.Options) { options.Cache.DefaultNamespaces = inNamespaces(names) }
}

func inNamespaces(names []string) map[string]cache.Config {
	configs := map[string]cache.Config{}
	for _, name := range names {
		configs[name] = cache.Config{}
	}
	return configs
}

// A Manager is a running manager that records its requests and its log.
type Manager struct {
	manager.Manager
	user          *User
	setup         Setup
	options       []Option
	elects        bool
	recorder      recorder
	subscriptions subscriptions
	stop          func()
	// webhooks is nil without [ServeWebhooks].
	webhooks *servedWebhooks

	mu    sync.Mutex
	log   strings.Builder
	loops []resyncer
	// plain says that there is a controller which is not a loop.
	plain bool
}

// A resyncer is a loop of package reconcile.
type resyncer interface {
	Resync(ctx context.Context) error
}

// Run starts a manager that connects as the user and ends with the test. If it
// fails, so does the test. A test that fails prints the end of the manager's log.
func (u *User) Run(t testing.TB, setup Setup, options ...Option) *Manager {
	t.Helper()
	m := &Manager{user: u, setup: setup, options: options}
	require(t, m.build(t))

	// t.Context would end before the cleanups that the test registers later.
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var running sync.WaitGroup
	m.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		if m.webhooks == nil {
			return
		}
		if err := m.webhooks.remove(context.WithoutCancel(ctx)); err != nil {
			t.Errorf("removing the webhooks: %v", err)
		}
	})
	t.Cleanup(func() {
		m.Stop()
		if t.Failed() {
			t.Logf("the manager's log ends:\n%s", lastLines(m.Log(), logTail))
		}
	})
	require(t, setup(ctx, m))
	started := make(startSignal)
	require(t, m.Manager.Add(started))
	running.Go(func() {
		defer cancel()
		if err := m.Start(ctx); err != nil && ctx.Err() == nil {
			t.Errorf("the manager failed: %v", err)
		}
	})
	select {
	case <-started:
	case <-ctx.Done():
		t.FailNow()
	}
	if m.webhooks != nil {
		m.webhooks.install(t)
	}
	// A loop's informer may never sync, as when a namespace is forbidden, so this wait has a limit.
	syncing, stopWaiting := context.WithTimeout(ctx, time.Second)
	defer stopWaiting()
	m.GetCache().WaitForCacheSync(syncing)
	return m
}

// A startSignal is closed when its manager has started, and has synced the informers that were made before.
type startSignal chan struct{}

func (startSignal) NeedLeaderElection() bool { return false }

func (s startSignal) Start(context.Context) error {
	close(s)
	return nil
}

func (m *Manager) build(t testing.TB) (err error) {
	t.Helper()
	installed := m.user.cluster.Webhooks
	options := manager.Options{
		Scheme:     m.user.cluster.scheme,
		Logger:     funcr.New(m.writeLog, funcr.Options{Verbosity: logVerbosity}),
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		WebhookServer: webhook.NewServer(webhook.Options{
			Host: installed.LocalServingHost, Port: installed.LocalServingPort, CertDir: installed.LocalServingCertDir,
		}),
	}
	connection := rest.CopyConfig(m.user.Config)
	for _, option := range m.options {
		option(connection, &options)
	}
	m.subscriptions.observe(&options.Cache)
	m.elects = options.LeaderElection
	connection.Wrap(Interceptor(m.recorder.record).wrap)
	if asked, ok := options.WebhookServer.(webhooksIn); ok {
		m.webhooks = m.user.cluster.prepareWebhooks(t, asked.dir, options)
		options.WebhookServer = m.webhooks.server
	}
	m.Manager, err = manager.New(connection, options)
	if err != nil || m.webhooks == nil {
		return err
	}
	m.Manager = webhooks.Manager{Manager: m.Manager, Server: m.webhooks.server}
	m.GetWebhookServer() // This call has the manager start the server.
	return nil
}

// Stop ends the manager and waits for it. It may be called again.
func (m *Manager) Stop() { m.stop() }

// Restart stops the manager and returns a new manager, set up afresh, as after a restart of the process.
func (m *Manager) Restart(t testing.TB) *Manager {
	t.Helper()
	m.Stop()
	return m.user.Run(t, m.setup, m.options...)
}

// Add implements manager.Manager, and notes the controllers for Resync.
func (m *Manager) Add(runnable manager.Runnable) error {
	if err := m.Manager.Add(runnable); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch runnable := runnable.(type) {
	case resyncer:
		m.loops = append(m.loops, runnable)
	case controller.Controller:
		m.plain = true
	}
	return nil
}

// Resync has each loop make one more pass over every object that it has seen,
// whatever its predicates say, and waits for the passes. It does nothing on a
// manager that is waiting to lead.
//
// A plain controller-runtime controller gets the events of a periodic resync, which
// its predicates may drop. It does not say when it is done, so it is given a second.
func (m *Manager) Resync(t testing.TB) {
	t.Helper()
	select {
	case <-m.Elected():
	default:
		if m.elects {
			return
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	m.mu.Lock()
	loops, plain := slices.Clone(m.loops), m.plain
	m.mu.Unlock()
	for _, loop := range loops {
		require(t, loop.Resync(ctx))
	}
	if plain {
		m.subscriptions.resync()
		time.Sleep(quietPeriod)
	}
}

// Log returns what the manager and its loops have logged, up to verbosity 4.
func (m *Manager) Log() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.String()
}

func (m *Manager) writeLog(prefix, line string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fmt.Fprintln(&m.log, prefix, line)
}
