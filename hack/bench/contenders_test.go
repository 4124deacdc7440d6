package bench

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

const fieldManager = "bench"

// A pass makes the cluster hold a set for an owner. It may be called for several owners at once.
type pass func(owner client.Object, set []client.Object) error

// A contender is a way to apply. It runs until the context of its start ends.
type contender struct {
	name  string
	start func(context.Context, cluster.Cluster, setting) (pass, error)
}

var (
	ours    = contender{"reconciler-gen", startOurs}
	guarded = contender{"`CreateOrUpdate`, guarded", mutator{guarded: true}.start}
	// contenders has ours first.
	contenders = []contender{
		ours,
		{"`CreateOrUpdate`", mutator{}.start},
		guarded,
		{"wrangler", startWrangler},
		{"Flux's ssa", startFlux},
		{"Server-side apply", startPlainApply},
	}
)

func startOurs(ctx context.Context, c cluster.Cluster, in setting) (pass, error) {
	applier, err := newApplier(ctx, c, in)
	return passOf(ctx, applier), err
}

func passOf(ctx context.Context, applier *apply.Applier) pass {
	return func(owner client.Object, set []client.Object) error {
		_, err := applier.Apply(ctx, owner, set...)
		return err
	}
}

// newApplier returns one that watches, as it does in a loop.
func newApplier(ctx context.Context, c cluster.Cluster, in setting) (*apply.Applier, error) {
	applier, err := apply.New(c, apply.Options{FieldManager: fieldManager, Namespaces: in.namespaces})
	if err != nil {
		return nil, err
	}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	context.AfterFunc(ctx, queue.ShutDown)
	return applier, applier.Source(schema.GroupKind{Kind: "PodTemplate"}).Start(ctx, queue)
}

// startPlainApply forces each object in turn, as Kubernetes' documentation tells controllers to.
func startPlainApply(ctx context.Context, c cluster.Cluster, _ setting) (pass, error) {
	return func(owner client.Object, set []client.Object) error {
		objects, err := untyped(c.GetScheme(), set)
		if err != nil {
			return err
		}
		for _, obj := range objects {
			if err := controllerutil.SetControllerReference(owner, obj, c.GetScheme()); err != nil {
				return err
			}
			if err := c.GetClient().Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(fieldManager), client.ForceOwnership); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// untyped returns copies of set.
func untyped(scheme *runtime.Scheme, set []client.Object) ([]*unstructured.Unstructured, error) {
	objects := make([]*unstructured.Unstructured, len(set))
	for i, obj := range set {
		objects[i] = &unstructured.Unstructured{}
		if err := scheme.Convert(obj.DeepCopyObject(), objects[i], nil); err != nil {
			return nil, err
		}
		delete(objects[i].Object, "status")
	}
	return objects, nil
}
