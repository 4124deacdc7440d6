package reconciletest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PlayNodes runs [Nodes] for the given namespaces, or for all, until the test ends.
func PlayNodes(t testing.TB, c *Cluster, namespaces ...string) *Nodes {
	t.Helper()
	nodes := NewNodes(c, namespaces...)
	var running sync.WaitGroup
	running.Go(func() {
		if err := nodes.Run(t.Context()); err != nil {
			t.Errorf("playing the nodes: %v", err)
		}
	})
	t.Cleanup(running.Wait)
	return nodes
}

// Nodes stand in for the nodes and storage that a Cluster lacks. Workloads and Pods
// become ready, Jobs and Pods that do not restart succeed, and claims bind and take
// the size that they ask for.
//
// A StatefulSet gets pods and claims from its templates, adopts orphaned pods, and
// replaces outdated pods, all at once. Its claims are never deleted. Other workloads
// get only a status. A kind whose controller is among [Options.Controllers] is left
// to that controller, and the Pods that it creates are played.
type Nodes struct {
	cluster    *Cluster
	namespaces []string
	queue      workqueue.TypedRateLimitingInterface[playedObject]

	mu      sync.Mutex
	objects sets.Set[playedObject]
	rules   []*rule
}

type rule struct {
	matches func(client.Object) bool
	hold    bool // or else fail
}

type playedObject struct {
	kind *playedKind
	key  client.ObjectKey
}

// NewNodes returns nodes that do nothing until [Nodes.Run]. It is for a program that
// is not a test, and for holding back an object that exists already.
func NewNodes(c *Cluster, namespaces ...string) *Nodes {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[playedObject]())
	return &Nodes{cluster: c, namespaces: namespaces, queue: queue, objects: sets.New[playedObject]()}
}

// Hold leaves the status of the objects that match as it is, until release is called.
// matches gets typed objects, such as *appsv1.Deployment. The latest Hold or Fail that matches counts.
func (n *Nodes) Hold(matches func(client.Object) bool) (release func()) {
	return n.add(&rule{matches: matches, hold: true})
}

// Fail has the objects that match fail, until release is called. A workload has no
// ready pod, a Deployment is past its progress deadline, a Pod crashes, and a claim
// neither binds nor grows. A Job or Pod that has finished stays as it is.
func (n *Nodes) Fail(matches func(client.Object) bool) (release func()) {
	return n.add(&rule{matches: matches})
}

// Named matches the objects of any kind that have one of the names.
func Named(names ...string) func(client.Object) bool {
	return func(obj client.Object) bool { return slices.Contains(names, obj.GetName()) }
}

func (n *Nodes) add(r *rule) (remove func()) {
	n.editRules(func(rules []*rule) []*rule { return slices.Insert(rules, 0, r) })
	return func() {
		n.editRules(func(rules []*rule) []*rule {
			return slices.DeleteFunc(rules, func(other *rule) bool { return other == r })
		})
	}
}

func (n *Nodes) editRules(edit func([]*rule) []*rule) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rules = edit(slices.Clone(n.rules))
	for object := range n.objects {
		n.queue.Add(object)
	}
}

// Run plays the nodes until ctx ends, and then returns nil. It may be called once.
func (n *Nodes) Run(ctx context.Context) error {
	defer n.queue.ShutDown()
	options := cache.Options{
		Scheme: n.cluster.scheme, Mapper: n.cluster.Client.RESTMapper(), DefaultNamespaces: inNamespaces(n.namespaces),
	}
	objects, err := cache.New(n.cluster.Config, options)
	if err != nil {
		return err
	}
	for _, kind := range playedKinds {
		if kind.controller != "" && runsController(n.cluster.controllers, kind.controller) {
			continue
		}
		if err := n.watch(ctx, objects, kind); err != nil && ctx.Err() == nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, n.queue.ShutDown)
	group.Go(func() error { return objects.Start(ctx) })
	group.Go(func() error { return n.work(ctx, objects) })
	return group.Wait()
}

func (n *Nodes) watch(ctx context.Context, objects cache.Cache, kind *playedKind) error {
	informer, err := objects.GetInformer(ctx, kind.newObject())
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { n.enqueue(kind, obj) },
		UpdateFunc: func(_, obj any) { n.enqueue(kind, obj) },
		DeleteFunc: func(obj any) { n.enqueue(kind, obj) },
	})
	return err
}

func (n *Nodes) enqueue(kind *playedKind, obj any) {
	name, err := toolscache.DeletionHandlingObjectToName(obj)
	if err != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	object := playedObject{kind, name.AsNamespacedName()}
	n.objects.Insert(object)
	n.queue.Add(object)
	if _, isPod := kind.newObject().(*corev1.Pod); isPod {
		key := client.ObjectKey{Namespace: name.Namespace, Name: statefulSetOf(name.Name)}
		set := playedObject{playedStatefulSets, key}
		if n.objects.Has(set) {
			n.queue.Add(set)
		}
	}
}

// work retries every failure but a status that the server calls invalid.
func (n *Nodes) work(ctx context.Context, objects client.Reader) error {
	for {
		object, ended := n.queue.Get()
		if ended {
			return nil
		}
		err := client.IgnoreNotFound(n.play(ctx, objects, object))
		switch {
		case err == nil:
			n.queue.Forget(object)
		case apierrors.IsInvalid(err):
			return fmt.Errorf("setting the status of %s: %w", object.key, err)
		default:
			n.queue.AddRateLimited(object)
		}
		n.queue.Done(object)
	}
}

func (n *Nodes) play(ctx context.Context, objects client.Reader, object playedObject) error {
	obj := object.kind.newObject()
	if err := objects.Get(ctx, object.key, obj); err != nil {
		return err
	}
	if obj.GetDeletionTimestamp() != nil {
		return finishDeletion(ctx, n.cluster.Client, obj)
	}
	n.mu.Lock()
	rules := n.rules
	n.mu.Unlock()
	match := slices.IndexFunc(rules, func(r *rule) bool { return r.matches(obj) })
	if match >= 0 && rules[match].hold {
		return nil
	}
	before := obj.DeepCopyObject()
	healthy := match < 0
	err := object.kind.play(ctx, n.cluster.Client, obj, healthy)
	if err != nil || equality.Semantic.DeepEqual(before, obj) {
		return err
	}
	return updateStatus(ctx, n.cluster.Client, obj)
}

// finishDeletion removes a terminating pod that no finalizer holds, as a kubelet does. Even a pod with no
// node can need that: the server deletes it in two writes, and a cancelled request may make only the first.
func finishDeletion(ctx context.Context, c client.Writer, obj client.Object) error {
	pod, isPod := obj.(*corev1.Pod)
	if !isPod || len(pod.Finalizers) > 0 {
		return nil
	}
	return c.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
}
