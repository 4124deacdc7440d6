package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

const (
	// ownerLabel names the owner that lists a pod.
	ownerLabel   = "app.kubernetes.io/instance"
	podsPerOwner = 3
)

// A lister adds a controller to mgr whose every reconcile lists an owner's pods, and reports the result.
type lister func(ctx context.Context, mgr manager.Manager, listed func(*corev1.PodList, error)) error

func podsOf(owner client.Object) []client.ListOption {
	return []client.ListOption{
		client.InNamespace(owner.GetNamespace()),
		client.MatchingLabels{"app.kubernetes.io/name": "db", ownerLabel: owner.GetName()},
	}
}

func ourLister(ctx context.Context, mgr manager.Manager, listed func(*corev1.PodList, error)) error {
	loop := reconcile.NewLoop[corev1.PodTemplate]("lists", mgr, reconcile.Options{})
	return loop.Run(ctx, reconcile.Handler[*corev1.PodTemplate]{
		Reconcile: func(ctx context.Context, owner *corev1.PodTemplate) (reconcile.Result, error) {
			var pods corev1.PodList
			listed(&pods, reconcile.List(ctx, &pods, podsOf(owner)...))
			return reconcile.Result{}, nil
		},
	})
}

type cachedListReconciler struct {
	cached client.Client
	listed func(*corev1.PodList, error)
}

func (r cachedListReconciler) Reconcile(ctx context.Context, owner *corev1.PodTemplate) (reconcile.Result, error) {
	var pods corev1.PodList
	r.listed(&pods, r.cached.List(ctx, &pods, podsOf(owner)...))
	return reconcile.Result{}, nil
}

func cachedLister(_ context.Context, mgr manager.Manager, listed func(*corev1.PodList, error)) error {
	toOwner := func(_ context.Context, pod client.Object) []reconcile.Request {
		name, labelled := pod.GetLabels()[ownerLabel]
		if !labelled {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
	}
	return ctrlbuilder.ControllerManagedBy(mgr).For(&corev1.PodTemplate{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(toOwner)).
		Complete(ctrlreconcile.AsReconciler(mgr.GetClient(), cachedListReconciler{mgr.GetClient(), listed}))
}

// A neighbourhood is a namespace of pods, of which each owner lists a few.
type neighbourhood struct {
	namespace string
	owners    int
}

func (n neighbourhood) pod(i int) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: n.namespace, Name: fmt.Sprint("pod-", i)}}
}

// addPods gives the first pods to owners, who need not exist yet. The others belong to strangers.
func (n neighbourhood) addPods(b *testing.B, pods, owners int) {
	inParallel(b, 0, pods, func(i int) error {
		pod := n.pod(i)
		pod.Labels = map[string]string{"app.kubernetes.io/name": "web", "pod-template-hash": fmt.Sprint(i / 10)}
		if i < owners*podsPerOwner {
			pod.Labels["app.kubernetes.io/name"], pod.Labels[ownerLabel] = "db", fmt.Sprint("owner-", i/podsPerOwner)
		}
		pod.Spec.Containers = []corev1.Container{{
			Name: "app", Image: "registry.example.com/app:1", Args: []string{"--listen=:8080"},
			Env:   []corev1.EnvVar{{Name: "MODE", Value: "production"}},
			Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		}}
		return admin(b).Create(b.Context(), pod)
	})
}

func (n *neighbourhood) growTo(b *testing.B, owners int) {
	inParallel(b, n.owners, owners, func(i int) error {
		owner := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: n.namespace, Name: fmt.Sprint("owner-", i)}}
		owner.Template.Spec.Containers = []corev1.Container{{Name: "app", Image: "app:1"}}
		return admin(b).Create(b.Context(), owner)
	})
	n.owners = owners
}

// A listing is a running lister.
type listing struct {
	*operator
	passes atomic.Int64
	// passed takes the outcome of each pass.
	passed chan error
}

// start returns when there have been as many passes as there are owners.
func (n neighbourhood) start(b *testing.B, add lister, latency time.Duration) *listing {
	l := &listing{operator: &operator{tb: b}, passed: make(chan error, 10*n.owners)}
	in := setting{namespaces: []string{n.namespace}, latency: latency}
	options := manager.Options{Scheme: admin(b).Scheme(), Cache: in.cache(), Logger: logr.Discard()}
	options.Metrics.BindAddress = "0"
	options.Controller.MaxConcurrentReconciles, options.Controller.SkipNameValidation = workers, new(true)
	mgr, err := manager.New(l.config(in), options)
	must(b, err)
	must(b, add(b.Context(), mgr, func(pods *corev1.PodList, err error) {
		if err == nil && len(pods.Items) != podsPerOwner {
			err = fmt.Errorf("the list has %d pods", len(pods.Items))
		}
		l.passes.Add(1)
		l.passed <- err
	}))
	l.start(mgr)
	for range n.owners {
		must(b, <-l.passed)
	}
	return l
}

// changePods edits listed pods one at a time. It returns the median time from sending an edit to the
// end of the list that follows, and how many passes follow an edit.
func (n neighbourhood) changePods(b *testing.B, l *listing) (took time.Duration, passes float64) {
	time.Sleep(cacheLag)
	for len(l.passed) > 0 {
		must(b, <-l.passed)
	}
	before, times := l.passes.Load(), make([]time.Duration, sized(101, 3))
	for i := range times {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"changed": "%d"}}}`, time.Now().UnixNano())
		times[i] = timed(func() {
			must(b, admin(b).Patch(b.Context(), n.pod(i), client.RawPatch(types.MergePatchType, patch)))
			must(b, <-l.passed)
		})
	}
	time.Sleep(cacheLag)
	return median(times), float64(l.passes.Load()-before) / float64(len(times))
}

// BenchmarkLists has each of many owners list a few of many more pods.
func BenchmarkLists(b *testing.B) {
	const latency = 20 * time.Millisecond
	pods, few, many := sized(20_000, 40), sized(100, 2), sized(1000, 4)
	n := neighbourhood{namespace: controlPlane(b).Namespace(b)}
	n.addPods(b, pods, many)
	listers := []lister{ourLister, cachedLister}
	t := newTable(fmt.Sprintf("Owners that each list %d of %d pods", podsPerOwner, pods),
		"", "reconcile.List", "controller-runtime's cached List", "Ours over theirs")

	var heaps [2]float64
	for _, owners := range []int{few, many} {
		n.growTo(b, owners)
		var took [2]time.Duration
		var passes [2]float64
		for i, add := range listers {
			before := heap()
			l := n.start(b, add, 0)
			heaps[i] = heap() - before
			took[i], passes[i] = n.changePods(b, l)
			l.stop()
		}
		cell := func(i int) string { return duration(took[i]) + " / " + number(passes[i]) }
		t.row(fmt.Sprintf("A change to a pod, among %d owners: time / passes", owners),
			cell(0), cell(1), ratio(took[0], took[1]))
	}
	t.row(fmt.Sprintf("Heap of the manager, with %d owners", many),
		number(heaps[0]/1e6)+" MB", number(heaps[1]/1e6)+" MB", number(heaps[0]/heaps[1])+"×")

	var starts [2][]time.Duration
	for range sized(3, 1) {
		for i, add := range listers {
			var l *listing
			starts[i] = append(starts[i], timed(func() { l = n.start(b, add, latency) }))
			l.stop()
		}
	}
	our, their := median(starts[0]), median(starts[1])
	t.row(fmt.Sprintf("A start on %d owners, with %s added to each request", many, duration(latency)),
		duration(our), duration(their), ratio(our, their))
	t.print()
}
