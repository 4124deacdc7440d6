package reconciletest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// startControllers runs kube-controller-manager and waits until it is at work.
func (c *Cluster) startControllers(controllers []string) error {
	output, err := c.processes.output(controllerManager)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(c.processes.command(controllerManager),
		"--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(controllers, ","),
		"--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000",
		// The lease shows that the flags were accepted. It must not run out on a slow machine.
		"--leader-elect-lease-duration=48h", "--leader-elect-renew-deadline=24h")
	cmd.Stderr = output
	if err := cmd.Start(); err != nil {
		return err
	}
	ctx, exited := context.WithCancelCause(context.Background())
	go func() {
		exited(fmt.Errorf("it exited: %w", cmd.Wait()))
		_ = os.Remove(c.processes.command(controllerManager) + ".pid") // The id may be given to another process.
	}()

	lease := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: controllerManager}
	err = poll(ctx, startTimeout, func() error { return c.Client.Get(ctx, lease, &coordinationv1.Lease{}) })
	if err == nil && runsController(controllers, "garbagecollector") {
		err = c.awaitGarbageCollector(ctx)
	}
	if err != nil {
		return c.processes.explain(controllerManager, err)
	}
	return nil
}

// runsController reads the list as kube-controller-manager does, which also takes
// "*", exclusions such as "-job", and long names such as "garbage-collector-controller".
func runsController(controllers []string, name string) bool {
	for _, entry := range controllers {
		if strings.ReplaceAll(strings.TrimSuffix(entry, "-controller"), "-", "") == name {
			return !strings.HasPrefix(entry, "-")
		}
	}
	return slices.Contains(controllers, "*")
}

// awaitGarbageCollector lets a test trust that an object which survives was not merely overlooked.
func (c *Cluster) awaitGarbageCollector(ctx context.Context) error {
	orphan := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: metav1.NamespaceSystem, Name: "garbage",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}},
	}}
	if err := c.Client.Create(ctx, orphan); err != nil {
		return err
	}
	return poll(ctx, startTimeout, func() error { return Gone(ctx, c.Client, orphan) })
}
