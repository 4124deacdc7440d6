// Package kubelet runs a real valkey-server for each pod of a test cluster, which has no nodes.
//
// A server gets its container's arguments, environment and volumes, and a loopback address of its own as the
// pod's IP. So the operator runs as it does in a cluster. Every image stands for the one installed server.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// MissingImage cannot be pulled, so its pods never start.
const MissingImage = "valkey/valkey:misspelt"

const syncInterval = 50 * time.Millisecond

// A Kubelet runs the pods of one namespace.
type Kubelet struct {
	cluster           *reconciletest.Cluster
	namespace, binary string

	mu sync.Mutex
	// containers are by the name of the pod. A pod's successor starts once the old server has left their volume.
	containers map[string]*container
}

// New takes the pods from nodes, which go on playing the rest. It fails if no valkey-server is installed.
func New(cluster *reconciletest.Cluster, nodes *reconciletest.Nodes, namespace string) (*Kubelet, error) {
	binary, err := findServer()
	if err != nil {
		return nil, err
	}
	nodes.Hold(func(obj client.Object) bool {
		_, isPod := obj.(*corev1.Pod)
		return isPod
	})
	return &Kubelet{cluster: cluster, namespace: namespace, binary: binary, containers: map[string]*container{}}, nil
}

func findServer() (string, error) {
	caches, _ := os.UserCacheDir() // Without it, PATH is left.
	for _, name := range []string{filepath.Join(caches, "reconciler-gen/valkey/bin/valkey-server"), "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("valkey-server is not installed; from the root of the repository, run: hack/assets.sh valkey")
}

// Run runs the pods until ctx ends. Then it ends the servers and removes their volumes.
func (k *Kubelet) Run(ctx context.Context) error {
	pods, err := cache.New(k.cluster.Config, cache.Options{
		Mapper: k.cluster.Client.RESTMapper(), DefaultNamespaces: map[string]cache.Config{k.namespace: {}},
	})
	if err != nil {
		return err
	}
	volumes, err := os.MkdirTemp("", "volumes-")
	if err != nil {
		return err
	}
	var watching sync.WaitGroup
	watching.Go(func() { err = pods.Start(ctx) })
	for ; ctx.Err() == nil; time.Sleep(syncInterval) {
		var list corev1.PodList
		if pods.List(ctx, &list) == nil { // It fails until the cache has started.
			k.sync(ctx, list.Items, volumes)
		}
	}
	watching.Wait()
	for _, c := range k.containers {
		c.signal(syscall.SIGKILL)
		c.running.Wait()
	}
	return errors.Join(err, os.RemoveAll(volumes))
}

func (k *Kubelet) sync(ctx context.Context, pods []corev1.Pod, volumes string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wanted := map[*container]bool{}
	for _, pod := range pods {
		if k.containers[pod.Name] == nil {
			k.containers[pod.Name] = &container{uid: pod.UID}
		}
		c := k.containers[pod.Name]
		if c.uid != pod.UID {
			continue
		}
		wanted[c] = true
		if c.isDue() && pod.Spec.Containers[0].Image != MissingImage {
			c.startErr = c.start(ctx, k, &pod, volumes)
		}
		status := c.status(&pod)
		if !c.unreported && !equality.Semantic.DeepEqual(status, pod.Status) {
			pod.Status = status
			_ = k.cluster.Client.Status().Update(ctx, &pod) // The next round tries again.
		}
	}
	for name, c := range k.containers {
		switch {
		case wanted[c]:
		case c.alive.Load():
			c.signal(syscall.SIGTERM)
		default:
			delete(k.containers, name)
		}
	}
}

// Kill ends the servers of pods at once, as the loss of their node does: the pods' status stays as it is,
// and the servers stay down until restart is called.
func (k *Kubelet) Kill(pods ...string) (restart func()) {
	return k.disturb(pods, syscall.SIGKILL)
}

// Freeze has the servers of pods keep their connections and answer nothing, until thaw is called.
func (k *Kubelet) Freeze(pods ...string) (thaw func()) {
	return k.disturb(pods, syscall.SIGSTOP)
}

func (k *Kubelet) disturb(pods []string, signal syscall.Signal) (end func()) {
	each := func(unreported bool, signal syscall.Signal) {
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, pod := range pods {
			k.containers[pod].unreported = unreported
			k.containers[pod].signal(signal)
		}
	}
	each(true, signal)
	return func() { each(false, syscall.SIGCONT) }
}

// Endpoint returns the one running pod that a Service selects.
func (k *Kubelet) Endpoint(ctx context.Context, name string) (*corev1.Pod, error) {
	var service corev1.Service
	if err := k.cluster.Client.Get(ctx, client.ObjectKey{Namespace: k.namespace, Name: name}, &service); err != nil {
		return nil, err
	}
	var pods corev1.PodList
	selector := client.MatchingLabels(service.Spec.Selector)
	if err := k.cluster.Client.List(ctx, &pods, client.InNamespace(k.namespace), selector); err != nil {
		return nil, err
	}
	if len(pods.Items) != 1 || pods.Items[0].Status.PodIP == "" {
		return nil, fmt.Errorf("the Service %s selects %d pods, and not one that runs", name, len(pods.Items))
	}
	return &pods.Items[0], nil
}
