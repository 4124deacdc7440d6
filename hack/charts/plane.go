package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A plane is a control plane for one release, which has the same name as its namespace.
type plane struct {
	*reconciletest.Cluster
	// folder holds the chart and its values, and scratch is removed with the plane.
	name, folder, scratch string
	// baseline is what the cluster held before the release.
	baseline snapshot

	mu   sync.Mutex
	jobs []string
}

// Charts bring webhooks and APIServices that nothing here serves. The API server calls no admission
// webhook, and all else that it might dial goes to a socket of ours on which nothing listens.
const (
	disabledPlugins = "ServiceAccount,MutatingAdmissionWebhook,ValidatingAdmissionWebhook"
	deadEnd         = `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
  - {name: controlplane, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
`
)

// withPlane calls work on a new plane, on which pods become ready and Jobs succeed.
func withPlane(ctx context.Context, folder string, work func(*plane) error) (err error) {
	p := &plane{name: filepath.Base(folder), folder: folder}
	if p.scratch, err = os.MkdirTemp("", "charts"); err != nil {
		return err
	}
	defer os.RemoveAll(p.scratch)
	egress := filepath.Join(p.scratch, "egress.yaml")
	if err := os.WriteFile(egress, fmt.Appendf(nil, deadEnd, filepath.Join(p.scratch, "socket")), 0o600); err != nil {
		return err
	}
	p.Cluster, err = reconciletest.Launch(reconciletest.Options{
		Controllers: []string{"garbagecollector", "pvc-protection"},
		APIServerFlags: map[string]string{
			"disable-admission-plugins": disabledPlugins, "egress-selector-config-file": egress,
		},
	})
	if err != nil {
		return err
	}
	defer p.Stop()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() { _ = reconciletest.NewNodes(p.Cluster).Run(ctx) }() // If they fail, the release does not become ready.
	if err := p.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.name}}); err != nil {
		return err
	}
	if err := p.noteJobs(ctx); err != nil {
		return err
	}
	if p.baseline, err = p.snapshot(ctx); err != nil {
		return err
	}
	return work(p)
}

func (p *plane) noteJobs(ctx context.Context) error {
	jobs, err := p.Client.Watch(ctx, &batchv1.JobList{})
	if err != nil {
		return err
	}
	go func() {
		for event := range jobs.ResultChan() {
			if event.Type == watch.Added {
				p.mu.Lock()
				p.jobs = append(p.jobs, event.Object.(*batchv1.Job).Name)
				p.mu.Unlock()
			}
		}
	}()
	return nil
}

// A state is what one step of a release's life has left.
type state struct {
	objects snapshot
	// jobs are those that the step created, in their order.
	jobs []string
}

func (p *plane) state(ctx context.Context) (s state, err error) {
	// Helm does not wait for a StatefulSet, whose claims would be in one tool's snapshot only.
	err = wait.PollUntilContextTimeout(ctx, quietPeriod/20, patience, true, func(ctx context.Context) (bool, error) {
		var sets appsv1.StatefulSetList
		err := p.Client.List(ctx, &sets)
		isStarting := func(set appsv1.StatefulSet) bool { return set.Status.ReadyReplicas != *set.Spec.Replicas }
		return !slices.ContainsFunc(sets.Items, isStarting), err
	})
	if err != nil {
		return s, fmt.Errorf("waiting for StatefulSets: %w", err)
	}
	s.objects, err = p.snapshot(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	s.jobs, p.jobs = slices.Clone(p.jobs), nil
	return s, err
}
