package bench

import (
	"context"
	"sync"

	wrangler "github.com/rancher/wrangler/v3/pkg/apply"
	"github.com/rancher/wrangler/v3/pkg/schemes"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
)

var registerWithWrangler = sync.OnceValue(func() error {
	return schemes.Register((&runtime.SchemeBuilder{clientgoscheme.AddToScheme, webv1.AddToScheme}).AddToScheme)
})

// startWrangler reads from informers, as its generated controllers have it do, and lifts its rate limits.
func startWrangler(ctx context.Context, c cluster.Cluster, in setting) (pass, error) {
	if err := registerWithWrangler(); err != nil {
		return nil, err
	}
	const unlimited = 1e9
	config := rest.CopyConfig(c.GetConfig())
	config.QPS, config.Burst = unlimited, unlimited
	applier, err := wrangler.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	informers, err := typedInformers(c, in)
	if err != nil {
		return nil, err
	}
	for _, informer := range informers {
		applier = applier.WithCacheTypes(informer)
	}
	fill(ctx, informers)
	applier = applier.WithContext(ctx).WithRateLimiting(unlimited).WithSetOwnerReference(true, true)
	return func(owner client.Object, set []client.Object) error {
		objects := make([]runtime.Object, len(set))
		for i, obj := range set {
			objects[i] = obj
		}
		return applier.WithOwner(owner).ApplyObjects(objects...)
	}, nil
}

type typedInformer struct {
	kind     schema.GroupVersionKind
	informer cache.SharedIndexInformer
}

func (i typedInformer) GroupVersionKind() schema.GroupVersionKind { return i.kind }
func (i typedInformer) Informer() cache.SharedIndexInformer       { return i.informer }

// typedInformers returns one for each kind, with no index. They read protobuf where the server has it.
func typedInformers(c cluster.Cluster, in setting) ([]typedInformer, error) {
	var namespace string
	if len(in.namespaces) > 0 {
		namespace = in.namespaces[0]
	}
	var informers []typedInformer
	for _, obj := range in.kinds {
		kind, err := apiutil.GVKForObject(obj, c.GetScheme())
		if err != nil {
			return nil, err
		}
		mapping, err := c.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return nil, err
		}
		server, err := apiutil.RESTClientForGVK(kind, false, false, c.GetConfig(), serializer.NewCodecFactory(c.GetScheme()), c.GetHTTPClient())
		if err != nil {
			return nil, err
		}
		typed, err := c.GetScheme().New(kind)
		if err != nil {
			return nil, err
		}
		source := cache.NewListWatchFromClient(server, mapping.Resource.Resource, namespace, fields.Everything())
		informers = append(informers, typedInformer{kind, cache.NewSharedIndexInformer(source, typed, 0, cache.Indexers{})})
	}
	return informers, nil
}

// fill runs informers until ctx ends, and returns when they have synced.
func fill(ctx context.Context, informers []typedInformer) {
	for _, i := range informers {
		go i.informer.RunWithContext(ctx)
	}
	for _, i := range informers {
		cache.WaitForCacheSync(ctx.Done(), i.informer.HasSynced)
	}
}
