package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	// patience is how long a step may take.
	patience = 3 * time.Minute
	// quietPeriod is how long an operator must be silent to count as being at rest.
	quietPeriod = 2 * time.Second
)

// An operator runs a plane's chart. The owner is a PodTemplate, whose container's argument is the values.
type operator struct {
	*plane
	stop func()
	wake chan event.GenericEvent

	// last is the outcome of the latest pass.
	last atomic.Pointer[metav1.Condition]
	// requests counts all but watches.
	requests, writes atomic.Int64
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (o *operator) count(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if query := r.URL.Query(); !query.Has("watch") {
			o.requests.Add(1)
			if r.Method != http.MethodGet && !query.Has("dryRun") {
				o.writes.Add(1)
			}
		}
		return next.RoundTrip(r)
	})
}

func (p *plane) startOperator(ctx context.Context) (*operator, error) {
	return p.startOperatorOf(ctx, "chart")
}

func (p *plane) startOperatorOf(ctx context.Context, chartFolder string) (*operator, error) {
	o := &operator{plane: p, wake: make(chan event.GenericEvent, 1)}
	connection := rest.CopyConfig(p.Config)
	connection.Wrap(o.count)
	mgr, err := manager.New(connection, manager.Options{
		Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, err
	}
	c, err := chart.New(mgr, os.DirFS(filepath.Join(p.folder, chartFolder)), chart.Options{
		Namespaces: []string{chart.AllNamespaces}, ClusterScoped: true, TakeOver: true,
	})
	if err != nil {
		return nil, err
	}
	render := func(ctx context.Context, owner client.Object) ([]client.Object, error) {
		return c.Render(ctx, owner, json.RawMessage(owner.(*corev1.PodTemplate).Template.Spec.Containers[0].Args[0]))
	}
	apiService := schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	applier, err := apply.New(mgr, apply.Options{
		FieldManager: "charts", PreviousManagers: []string{"helm"}, DeleteHooks: render,
		Health: map[schema.GroupKind]apply.HealthFunc{
			apiService: func(*unstructured.Unstructured) (apply.Health, string) {
				return apply.Healthy, "nothing serves it here"
			},
		},
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	o.stop = func() {
		cancel()
		running.Wait()
	}
	wakeUps := source.Channel(o.wake, &handler.EnqueueRequestForObject{})
	options := reconcile.Options{Dependents: applier, Sources: []source.Source{wakeUps}}
	err = reconcile.NewLoop[corev1.PodTemplate]("charts", mgr, options).Run(ctx, reconcile.Handler[*corev1.PodTemplate]{
		Reconcile: func(ctx context.Context, owner *corev1.PodTemplate) (reconcile.Result, error) {
			objects, err := render(ctx, owner)
			result := apply.Result{Generation: owner.Generation, Err: err}
			if err == nil {
				result, err = applier.Apply(ctx, owner, objects...)
			}
			o.last.Store(new(result.Condition()))
			return reconcile.Result{}, err
		},
	})
	running.Go(func() { _ = mgr.Start(ctx) }) // If it fails, the release does not become ready.
	return o, err
}

func (o *operator) owner() *corev1.PodTemplate {
	return &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: o.name, Name: o.name}}
}

// deploy creates or changes the owner, and waits for the release to be ready.
func (o *operator) deploy(ctx context.Context, valuesFile string) error {
	values, err := os.ReadFile(filepath.Join(o.folder, valuesFile))
	if err != nil {
		return err
	}
	owner := o.owner()
	owner.Template.Spec.Containers = []corev1.Container{{Name: "values", Image: "none", Args: []string{string(values)}}}
	if err = o.Client.Patch(ctx, owner, client.Merge); apierrors.IsNotFound(err) {
		o.last.Store(nil)
		err = o.Client.Create(ctx, owner)
	}
	if err != nil {
		return err
	}
	return o.awaitReady(ctx, owner.Generation)
}

func (o *operator) awaitReady(ctx context.Context, generation int64) error {
	return o.settle(ctx, func() error {
		last := o.last.Load()
		if last == nil || last.Status != metav1.ConditionTrue || last.ObservedGeneration < generation {
			return fmt.Errorf("it is not ready: %v", last)
		}
		return nil
	})
}

func (o *operator) uninstall(ctx context.Context) error {
	if err := o.Client.Delete(ctx, o.owner()); err != nil {
		return err
	}
	return o.settle(ctx, func() error { return reconciletest.Gone(ctx, o.Client, o.owner()) })
}

// idlePass returns the requests of a pass in which nothing has changed.
func (o *operator) idlePass(ctx context.Context) (int64, error) {
	before := o.requests.Load()
	o.last.Store(nil)
	o.wake <- event.GenericEvent{Object: o.owner()}
	err := o.awaitReady(ctx, 0)
	return o.requests.Load() - before, err
}

// settle waits until check has held, and the operator been silent, for a whole quiet period.
func (o *operator) settle(ctx context.Context, check func() error) error {
	since, requests := time.Now(), o.requests.Load()
	for deadline := since.Add(patience); time.Since(since) < quietPeriod; time.Sleep(quietPeriod / 20) {
		err := check()
		if now := o.requests.Load(); err == nil && now != requests {
			requests, err = now, errors.New("the operator does not go quiet")
		}
		if err != nil {
			since = time.Now()
			if since.After(deadline) || ctx.Err() != nil {
				return err
			}
		}
	}
	return nil
}
