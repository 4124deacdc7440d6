package bench

import (
	"context"

	"github.com/fluxcd/pkg/ssa"
	wrangler "github.com/rancher/wrangler/v3/pkg/apply"
	"github.com/rancher/wrangler/v3/pkg/schemes"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// A pass makes the cluster hold a set for an owner.
type pass func(owner client.Object, set []client.Object) error

type starter func(context.Context, manager.Manager) (pass, error)

var appliers = []struct {
	name  string
	start starter
}{{"ours", ours}, {"CreateOrUpdate", createOrUpdate}, {"wrangler", wranglers}, {"flux", flux}}

func ours(ctx context.Context, mgr manager.Manager) (pass, error) {
	applier, err := apply.New(mgr, apply.Options{FieldManager: "bench"})
	if err != nil {
		return nil, err
	}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	context.AfterFunc(ctx, queue.ShutDown)
	return func(owner client.Object, set []client.Object) error {
		_, err := applier.Apply(ctx, owner, set...)
		return err
	}, applier.Source(schema.GroupKind{Kind: "ConfigMap"}).Start(ctx, queue)
}

// createOrUpdate is at its fastest: reads are cached, and with nothing to mutate it would repair nothing.
func createOrUpdate(ctx context.Context, mgr manager.Manager) (pass, error) {
	return func(_ client.Object, set []client.Object) error {
		for _, obj := range set {
			if _, err := controllerutil.CreateOrUpdate(ctx, mgr.GetClient(), obj, func() error { return nil }); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
		return nil
	}, nil
}

// wranglers reads from informers, as its generated controllers have it do, and is not throttled.
func wranglers(ctx context.Context, mgr manager.Manager) (pass, error) {
	if err := schemes.Register(scheme.AddToScheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(mgr.GetConfig())
	config.QPS, config.Burst = 1e6, 1e6
	applier, err := wrangler.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	clients, err := kubernetes.NewForConfig(mgr.GetConfig())
	if err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(clients, 0)
	for _, obj := range desired("", 6) {
		kind, err := apiutil.GVKForObject(obj, scheme.Scheme)
		if err != nil {
			return nil, err
		}
		mapping, err := mgr.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return nil, err
		}
		informer, err := factory.ForResource(mapping.Resource)
		if err != nil {
			return nil, err
		}
		applier = applier.WithCacheTypes(wranglerCache{kind, informer.Informer()})
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return func(owner client.Object, set []client.Object) error {
		objects := make([]runtime.Object, len(set))
		for i, obj := range set {
			objects[i] = obj
		}
		return applier.WithContext(ctx).WithRateLimiting(1e9).WithOwner(owner).WithSetOwnerReference(true, true).ApplyObjects(objects...)
	}, nil
}

type wranglerCache struct {
	kind     schema.GroupVersionKind
	informer cache.SharedIndexInformer
}

func (c wranglerCache) GroupVersionKind() schema.GroupVersionKind { return c.kind }
func (c wranglerCache) Informer() cache.SharedIndexInformer       { return c.informer }

func flux(ctx context.Context, mgr manager.Manager) (pass, error) {
	applier := ssa.NewResourceManager(mgr.GetClient(), nil, ssa.Owner{Field: "bench", Group: "example.com"})
	applier.SetConcurrency(8)
	return func(_ client.Object, set []client.Object) error {
		objects := make([]*unstructured.Unstructured, len(set))
		for i, obj := range set {
			objects[i] = &unstructured.Unstructured{}
			if err := mgr.GetScheme().Convert(obj, objects[i], nil); err != nil {
				return err
			}
		}
		_, err := applier.ApplyAll(ctx, objects, ssa.DefaultApplyOptions())
		return err
	}, nil
}
