// Command builder is the website operator as controller-runtime's builder and CreateOrUpdate
// make it. It takes the example's objects, and does less with them: it prunes
// nothing, runs no hook and records no Event.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	options := ctrl.Options{Scheme: runtime.NewScheme()}
	flags := flag.NewFlagSet("builder", flag.ExitOnError)
	kubeconfig := flags.String("kubeconfig", "", "the kubeconfig file")
	flags.StringVar(&options.Metrics.BindAddress, "metrics-address", "0", "the address of /metrics, or 0 for none")
	flags.IntVar(&options.Controller.MaxConcurrentReconciles, "workers", 1, "how many sites to reconcile at once")
	if err := errors.Join(flags.Parse(os.Args[1:]), clientgoscheme.AddToScheme(options.Scheme), webv1.AddToScheme(options.Scheme)); err != nil {
		return err
	}
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(mgr).For(&webv1.Website{}).
		Owns(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).Owns(&corev1.Service{}).
		Owns(&appsv1.Deployment{}).Owns(&batchv1.Job{}).Owns(&networkingv1.Ingress{}).
		Complete(reconciler{mgr.GetClient()})
	if err != nil {
		return err
	}
	return mgr.Start(context.Background())
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	site := &webv1.Website{}
	if err := r.Get(ctx, req.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	all, err := controller.Renderer{}.RenderWebsite(ctx, site, cachedSecrets{cache: r, namespace: site.Namespace})
	if err != nil {
		return ctrl.Result{}, err
	}
	// DeepDerivative takes a number that is 0 for one that is set, so the probe must have the server's defaults.
	probe := all.Deployments[0].Spec.Template.Spec.Containers[0].ReadinessProbe
	probe.TimeoutSeconds, probe.PeriodSeconds, probe.SuccessThreshold, probe.FailureThreshold = 1, 10, 1, 3
	err = errors.Join(
		ensure(ctx, r, site, all.Secrets[0], func(live, desired *corev1.Secret) {
			if live.ResourceVersion == "" {
				live.StringData = desired.StringData
			}
		}),
		ensure(ctx, r, site, all.ConfigMaps[0], func(live, desired *corev1.ConfigMap) { live.Data = desired.Data }),
		ensure(ctx, r, site, all.Deployments[0], func(live, desired *appsv1.Deployment) { assign(&live.Spec, desired.Spec) }),
		ensure(ctx, r, site, all.Services[0], func(live, desired *corev1.Service) { assign(&live.Spec, desired.Spec) }),
		ensure(ctx, r, site, all.Ingresses[0], func(live, desired *networkingv1.Ingress) { assign(&live.Spec, desired.Spec) }),
	)
	if err != nil {
		return ctrl.Result{}, err
	}

	// No Deployment becomes available here.
	waiting := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Progressing", ObservedGeneration: site.Generation}
	if !meta.SetStatusCondition(&site.Status.Conditions, waiting) {
		return ctrl.Result{}, nil
	}
	site.Status.ObservedGeneration = site.Generation
	return ctrl.Result{}, r.Status().Update(ctx, site)
}

func ensure[S any, T interface {
	*S
	client.Object
}](ctx context.Context, c client.Client, site *webv1.Website, desired T, mutate func(live, desired T)) error {
	live := T(new(S))
	live.SetNamespace(site.Namespace)
	live.SetName(desired.GetName())
	_, err := controllerutil.CreateOrUpdate(ctx, c, live, func() error {
		live.SetLabels(desired.GetLabels())
		mutate(live, desired)
		return controllerutil.SetControllerReference(site, live, c.Scheme())
	})
	return err
}

// assign leaves the server's defaults alone, as tuned operators do, so that an unchanged object costs no Update.
func assign[T any](live *T, desired T) {
	if !equality.Semantic.DeepDerivative(desired, *live) {
		*live = desired
	}
}

// cachedSecrets has the one method that the example's renderer calls.
type cachedSecrets struct {
	webv1ctrl.WebsiteReader
	cache     client.Reader
	namespace string
}

func (c cachedSecrets) GetSecret(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, c.cache.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: key.Name}, secret)
}
