package reconciletest

import (
	"os"
	"testing"
)

// RestartAPIServer kills the API server, and returns when a new server serves the
// same data at the same address. Use it on a Cluster that no other test shares.
func (c *Cluster) RestartAPIServer(t testing.TB) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.whileAPIServerIsDown(t, func() {})
}

// BackUpEtcd returns a func that takes the cluster back to its present state, older
// resourceVersions included, as the restore of a backup does. Both restart etcd and the
// API server. Use it on a Cluster that no other test shares.
func (c *Cluster) BackUpEtcd(t testing.TB) (restore func()) {
	t.Helper()
	data, backup := c.processes.path("data"), t.TempDir()
	c.whileEtcdIsDown(t, func() { require(t, os.CopyFS(backup, os.DirFS(data))) })
	return func() {
		t.Helper()
		c.whileEtcdIsDown(t, func() {
			require(t, os.RemoveAll(data))
			require(t, os.CopyFS(data, os.DirFS(backup)))
		})
	}
}

func (c *Cluster) whileEtcdIsDown(t testing.TB, do func()) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.whileAPIServerIsDown(t, func() {
		server := c.env.ControlPlane.Etcd
		require(t, server.Stop()) // It runs without fsync, so it must be left to write its data.
		do()
		output, err := c.processes.output(apiServer)
		require(t, err)
		defer output.Close()
		server.Err = output
		require(t, server.Start())
	})
}

func (c *Cluster) whileAPIServerIsDown(t testing.TB, do func()) {
	t.Helper()
	server := c.env.ControlPlane.GetAPIServer()
	require(t, c.processes.kill(apiServer))
	_ = server.Stop() // It waits for the exit, or fails because that is over.
	do()
	output, err := c.processes.output(apiServer)
	require(t, err)
	defer output.Close()
	server.Err = output
	if err := server.Start(); err != nil {
		t.Fatal(c.processes.explain(apiServer, err))
	}
}
