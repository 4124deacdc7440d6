package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// Each event handler of an informer has goroutines of its own, so this finds leaked
// handlers too. It cannot run in parallel.
func TestEndedLoopLeaksNothingAndItsNameIsFree(t *testing.T) {
	f := newFixture(t)
	m := f.runWith(noLoop)
	f.options.References = []reconcile.Reference{reconcile.RefersTo(&corev1.Secret{}, secretOf)}
	round := func(name string, optional bool) {
		ctx, end := context.WithCancel(t.Context())
		defer end()
		f.options.Optional = optional
		f.options.Sources = []source.Source{reconcile.Watch[client.Object](m.GetCache(), &corev1.ConfigMap{}, handler.Funcs{})}
		f.must(f.setup(ctx, m))
		f.create(name)
		f.awaitCall("reconcile " + name)
	}
	// The informers belong to the manager's cache, and stay.
	for _, obj := range []client.Object{f.untyped(""), &corev1.ConfigMap{}, metadataOfSecret()} {
		_, err := m.GetCache().GetInformer(t.Context(), obj)
		f.must(err)
	}
	before := goleak.IgnoreCurrent()
	for i := range 4 {
		round(fmt.Sprint("round-", i), i%2 == 1)
	}
	reconciletest.Eventually(t, func() error { return goleak.Find(before) })
}

func metadataOfSecret() client.Object {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}

func TestNewLoopWaitsForTheLastPassOfTheOld(t *testing.T) {
	f := parallelFixture(t)
	m := f.runWith(noLoop)
	entered, release := make(chan struct{}), make(chan struct{})
	f.onReconcile = onWidget(first(func() error {
		close(entered)
		<-release
		return nil
	}))
	ctx, end := context.WithCancel(t.Context())
	f.must(f.setup(ctx, m))
	f.create("w")
	<-entered
	end()
	f.must(f.setup(t.Context(), m))
	time.Sleep(time.Second) // Room for the new loop to go wrong.
	f.expect(differ("calls while the old pass runs", nil, f.called()))
	close(release)
	f.awaitCalls("reconcile w", "reconcile w")
}

// connect returns a cluster that is not the manager's own, though it may lead to the same server.
func (f *fixture) connect(config *rest.Config) cluster.Cluster {
	c, err := cluster.New(config, func(o *cluster.Options) {
		o.Scheme, o.Cache.DefaultNamespaces = f.Client.Scheme(), map[string]cache.Config{f.namespace: {}}
	})
	f.must(err)
	go func() { _ = c.Start(f.t.Context()) }()
	return c
}

func TestUnreachableClusterIsNamedAndOtherLoopsGoOn(t *testing.T) {
	f := parallelFixture(t)
	m := f.run()
	address := reconciletest.ReserveAddress(t).String()
	closed := f.connect(&rest.Config{Host: "https://" + address})
	err := reconcile.NewLoop[Widget]("remote", m, reconcile.Options{Cluster: closed}).Run(t.Context(), f.handler())
	f.expect(holds(fmt.Sprint(err), `loop "remote"`, address, "refused"))
	f.create("w")
	f.awaitCalls("reconcile w")
}

func TestLoopOnAnotherClusterOutlastsAnOutage(t *testing.T) {
	f := parallelFixture(t)
	var down atomic.Bool
	config := rest.CopyConfig(f.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if down.Load() && strings.Contains(r.URL.Path, "/widgets") {
				f.note("refused")
				return nil, errors.New("no route")
			}
			return next.RoundTrip(r)
		})
	})
	down.Store(true)
	f.onReconcile, f.options.Cluster = setNote("seen"), f.connect(config)
	f.create("w")
	m := f.run(func(_ *rest.Config, o *manager.Options) { o.Controller.CacheSyncTimeout = time.Nanosecond })
	f.awaitCall("refused")
	down.Store(false)
	f.awaitNote("w", "seen")
	f.expect(differ("writes through the manager's own cluster", nil, m.Requests(reconciletest.Write)))
}

func TestLoopThatCannotStartOnAnotherClusterSparesTheManager(t *testing.T) {
	f := parallelFixture(t)
	m := f.run()
	broken := source.Func(func(context.Context, workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		return errors.New("broken")
	})
	options := reconcile.Options{Cluster: f.connect(f.Config), Sources: []source.Source{broken}}
	f.must(reconcile.NewLoop[Widget]("remote", m, options).Run(t.Context(), f.handler()))
	f.awaitLog(m, "The loop could not start", "broken")
	f.create("w")
	f.awaitCalls("reconcile w")
}

// replica returns a second loop on the fixture's namespace, which signs the status.
func (f *fixture) replica(name string) *fixture {
	return &fixture{Cluster: f.Cluster, t: f.t, namespace: f.namespace, onReconcile: setNote(name), onFinalize: succeed, onDeletion: f.onDeletion}
}

func TestStandbyTakesOverFromTheLeader(t *testing.T) {
	for _, warm := range []bool{false, true} {
		t.Run(fmt.Sprint("warm=", warm), func(t *testing.T) {
			f := parallelFixture(t)
			elect := func(_ *rest.Config, o *manager.Options) {
				o.LeaderElection, o.LeaderElectionNamespace, o.LeaderElectionID = true, f.namespace, "widgets"
				o.LeaderElectionReleaseOnCancel, o.Controller.EnableWarmup = true, &warm
				o.LeaseDuration, o.RenewDeadline, o.RetryPeriod = new(time.Hour), new(time.Minute), new(200*time.Millisecond)
			}
			one, two := f.replica("one"), f.replica("two")
			leader := one.run(elect)
			f.create("w")
			f.create("doomed")
			f.awaitNote("w", "one")
			f.awaitNote("doomed", "one")
			standby := two.run(elect)
			standby.Quiet(t)
			f.expect(differ("the standby's calls", nil, two.called()))
			if warm {
				f.awaitLog(standby, "Starting EventSource")
			} else {
				f.expect(differ("the standby's watches", nil, standby.Requests(reconciletest.Watch)))
			}

			leader.Stop()
			f.delete("doomed")
			f.awaitNote("w", "two")
			f.awaitGone("doomed")
			two.awaitCall("finalize doomed")
		})
	}
}

func TestReplicasShardedByLabelHandObjectsOver(t *testing.T) {
	f := parallelFixture(t)
	a, b := f.replica("a"), f.replica("b")
	a.run(inShard("a"))
	b.run(inShard("b"))
	f.create("w")
	f.awaitNote("w", "a")
	f.patch("w", `{"metadata":{"labels":{"shard":"b"}}}`)
	f.awaitNote("w", "b")
	a.wantCalls("w", "reconcile")
	f.delete("w")
	b.awaitCalls("reconcile w", "finalize w", "deletion w")
	a.wantCalls("w", "reconcile")
}
