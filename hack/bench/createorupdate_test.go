package bench

import (
	"context"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
)

// A mutator is CreateOrUpdate with cached reads. As in its documentation, it assigns
// the desired fields, which undoes the server's defaults and so costs an Update.
type mutator struct {
	// guarded assigns only a field that differs in what was set, as tuned operators do.
	guarded bool
}

func (m mutator) start(ctx context.Context, c cluster.Cluster, in setting) (pass, error) {
	cached, err := client.New(c.GetConfig(), client.Options{
		Scheme: c.GetScheme(), Mapper: c.GetRESTMapper(), HTTPClient: c.GetHTTPClient(),
		Cache: &client.CacheOptions{Reader: c.GetCache(), Unstructured: true},
	})
	if err != nil {
		return nil, err
	}
	return m.passOf(ctx, cached), own(ctx, c, in.kinds)
}

func (m mutator) passOf(ctx context.Context, cached client.Client) pass {
	return func(owner client.Object, set []client.Object) error {
		for _, desired := range set {
			live := blank(desired)
			_, err := controllerutil.CreateOrUpdate(ctx, copying{cached}, live, func() error {
				m.mutate(live, desired)
				return controllerutil.SetControllerReference(owner, live, cached.Scheme())
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
}

// copying keeps an answer from being decoded into the desired values, which the benchmarks use again.
type copying struct{ client.Client }

func (c copying) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	return c.Client.Create(ctx, obj.DeepCopyObject().(client.Object), options...)
}

func (c copying) Update(ctx context.Context, obj client.Object, options ...client.UpdateOption) error {
	return c.Client.Update(ctx, obj.DeepCopyObject().(client.Object), options...)
}

// own starts the informers of kinds together and waits for them, as a controller that Owns them does.
func own(ctx context.Context, c cluster.Cluster, kinds []client.Object) error {
	for _, kind := range kinds {
		if _, err := c.GetCache().GetInformer(ctx, kind, cache.BlockUntilSynced(false)); err != nil {
			return err
		}
	}
	c.GetCache().WaitForCacheSync(ctx)
	return nil
}

func blank(like client.Object) client.Object {
	obj := reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.Object)
	obj.GetObjectKind().SetGroupVersionKind(like.GetObjectKind().GroupVersionKind())
	obj.SetNamespace(like.GetNamespace())
	obj.SetName(like.GetName())
	return obj
}

func (m mutator) mutate(live, desired client.Object) {
	labels := live.GetLabels()
	assign(m, &labels, desired.GetLabels())
	live.SetLabels(labels)
	switch desired := desired.(type) {
	case *corev1.ConfigMap:
		live := live.(*corev1.ConfigMap)
		assign(m, &live.Data, desired.Data)
		assign(m, &live.Immutable, desired.Immutable)
	case *corev1.Secret:
		assign(m, &live.(*corev1.Secret).Data, desired.Data)
	case *corev1.PersistentVolumeClaim:
		assign(m, &live.(*corev1.PersistentVolumeClaim).Spec, desired.Spec)
	case *rbacv1.Role:
		assign(m, &live.(*rbacv1.Role).Rules, desired.Rules)
	case *corev1.Service:
		live := live.(*corev1.Service)
		assign(m, &live.Spec.Selector, desired.Spec.Selector)
		assign(m, &live.Spec.Ports, desired.Spec.Ports)
	case *appsv1.Deployment:
		live := live.(*appsv1.Deployment)
		assign(m, &live.Spec.Replicas, desired.Spec.Replicas)
		assign(m, &live.Spec.Selector, desired.Spec.Selector)
		assign(m, &live.Spec.Template, desired.Spec.Template)
	case *webv1.Website:
		assign(m, &live.(*webv1.Website).Spec, desired.Spec)
	case *unstructured.Unstructured:
		fields := live.(*unstructured.Unstructured).Object
		for name, want := range desired.Object {
			if value := fields[name]; name != "metadata" {
				assign(m, &value, want)
				fields[name] = value
			}
		}
	}
}

func assign[T any](m mutator, live *T, desired T) {
	if !m.guarded || any(*live) == nil || !equality.Semantic.DeepDerivative(desired, *live) {
		*live = desired
	}
}
