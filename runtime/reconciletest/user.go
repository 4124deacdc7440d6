package reconciletest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// A User is an identity on a Cluster.
type User struct {
	// Config connects as the user. Copy it before changing it.
	Config *rest.Config
	// Client has no cache.
	Client client.WithWatch
	// Kubeconfig is the path of a self-contained kubeconfig file.
	Kubeconfig string

	cluster *Cluster
}

// AddUser returns a user who has no rights until the test binds a role to the name or a group.
// A ServiceAccount's name is "system:serviceaccount:NAMESPACE:NAME".
func (c *Cluster) AddUser(t testing.TB, name string, groups ...string) *User {
	t.Helper()
	user, err := c.addUser(name, groups)
	require(t, err)
	return user
}

func (c *Cluster) addUser(name string, groups []string) (*User, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	identity, err := c.env.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: -1})
	if err != nil {
		return nil, fmt.Errorf("adding user %q: %w", name, err)
	}
	kubeconfig, err := identity.KubeConfig()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(c.processes.dir, "*.kubeconfig")
	if err != nil {
		return nil, err
	}
	_, err = file.Write(kubeconfig)
	err = errors.Join(err, file.Close())
	if err != nil {
		return nil, err
	}
	user := &User{Config: identity.Config(), Kubeconfig: file.Name(), cluster: c}
	user.Client, err = client.NewWithWatch(user.Config, client.Options{Scheme: c.scheme})
	return user, err
}

// Kubectl runs the real kubectl as the user and returns its output. A failure ends the test.
func (u *User) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := u.KubectlCommand(t.Context(), args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		require(t, fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, &stderr))
	}
	return string(output)
}

// KubectlCommand returns the command behind Kubectl, for giving it input or expecting it to fail.
func (u *User) KubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(u.cluster.processes.assets, kubectl), args...)
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+u.Kubeconfig, "KUBECACHEDIR="+u.cluster.processes.path("kubectl-cache"), "KUBERC=off")
	return cmd
}
