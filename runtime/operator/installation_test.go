package operator_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// An installation is an operator's generated manifests in a cluster of its own. It plays the webhooks' Service.
type installation struct {
	space
	name      string
	manifests []*unstructured.Unstructured
	// kubeconfig has the rights of the generated roles.
	kubeconfig string
	port       int

	mu        sync.Mutex
	endpoints []endpoint
	turn      int
	// requests are those of the replicas, apart from watches and the Lease. forbidden are those that the server refused.
	requests, forbidden []string
}

type endpoint struct {
	*replica
	address string
}

// install applies the CRDs, roles and webhooks in dir. The operator and its owners share one namespace.
func install(t *testing.T, name, dir string, options reconciletest.Options) *installation {
	t.Parallel()
	cluster := reconciletest.Start(t, options)
	in := &installation{space: space{cluster, t, cluster.Namespace(t)}, name: name}
	in.port = in.playService()
	in.create(&corev1.Service{
		ObjectMeta: named(name + "-webhook"),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "127.0.0.1"},
	})
	in.load(dir)
	in.applyManifests()

	account := "system:serviceaccount:" + in.namespace + ":" + name
	subjects := []rbacv1.Subject{{Kind: "User", Name: account}}
	for _, manifest := range in.manifests {
		role := rbacv1.RoleRef{Kind: manifest.GetKind(), Name: manifest.GetName()}
		switch role.Kind {
		case "ClusterRole":
			in.create(&rbacv1.ClusterRoleBinding{ObjectMeta: named(role.Name), RoleRef: role, Subjects: subjects})
		case "Role":
			in.create(&rbacv1.RoleBinding{ObjectMeta: named(role.Name), RoleRef: role, Subjects: subjects})
		}
	}
	user := cluster.AddUser(t, account)
	reconciletest.Eventually(t, func() error { // The authorizer has a cache.
		mayLead := user.KubectlCommand(t.Context(), "auth", "can-i", "create", "leases", "-n", in.namespace)
		return errors.Join(mayLead.Run(), user.Client.List(t.Context(), &corev1.SecretList{}, client.InNamespace(in.namespace),
			client.MatchingFields{"metadata.name": name + "-webhook-tls"}))
	})
	in.kubeconfig = in.proxy(user.Config, in.record)
	return in
}

func (in *installation) record(response *http.Response) {
	in.mu.Lock()
	defer in.mu.Unlock()
	url := response.Request.URL
	request := response.Request.Method + " " + url.RequestURI()
	if response.StatusCode == http.StatusForbidden {
		in.forbidden = append(in.forbidden, request)
	}
	if !url.Query().Has("watch") && !strings.Contains(url.Path, "/leases") {
		in.requests = append(in.requests, request)
	}
}

// takeRequests returns the requests since the last call. None may have been forbidden.
func (in *installation) takeRequests() []string {
	in.t.Helper()
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.forbidden) > 0 {
		in.t.Errorf("the generated roles forbid %q", in.forbidden)
	}
	requests := in.requests
	in.requests, in.forbidden = nil, nil
	return requests
}

// load reads the manifests in dir, and moves them to the test's namespace and port.
func (in *installation) load(dir string) {
	in.manifests = nil
	in.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		in.must(err)
		objects, err := apply.Decode(bytes.NewReader(text))
		for _, obj := range objects {
			if manifest := obj.(*unstructured.Unstructured); manifest.GetKind() != "Service" {
				in.relocate(manifest.Object)
				in.manifests = append(in.manifests, manifest)
			}
		}
		return err
	}))
}

func (in *installation) relocate(content any) {
	switch content := content.(type) {
	case []any:
		for _, item := range content {
			in.relocate(item)
		}
	case map[string]any:
		if config, ok := content["clientConfig"].(map[string]any); ok {
			service := config["service"].(map[string]any)
			service["namespace"], service["port"] = in.namespace, int64(in.port)
		}
		for _, value := range content {
			in.relocate(value)
		}
	}
}

func (in *installation) manifest(kind string) *unstructured.Unstructured {
	return in.manifests[slices.IndexFunc(in.manifests, func(m *unstructured.Unstructured) bool { return m.GetKind() == kind })]
}

func (in *installation) applyManifests(args ...string) {
	var text []byte
	for _, manifest := range in.manifests {
		encoded, err := manifest.MarshalJSON()
		in.must(err)
		text = append(text, encoded...)
	}
	in.Kubectl(in.t, append(args, "apply", "--validate=false", "-n", in.namespace, "-f", writeFile(in.t, "all.json", string(text)))...)
}

// start adds a replica. It does not wait for it.
func (in *installation) start(program operator.Program) endpoint {
	address := reconciletest.ReserveAddress(in.t).String()
	started := endpoint{address: address, replica: startReplica(in.t, program,
		"--kubeconfig", in.kubeconfig, "--lease-namespace", in.namespace, "--webhook-address", address)}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.endpoints = append(in.endpoints, started)
	return started
}

func (in *installation) readyEndpoints() []endpoint {
	in.mu.Lock()
	all := slices.Clone(in.endpoints)
	in.mu.Unlock()
	return slices.DeleteFunc(all, func(e endpoint) bool { return e.ready() != nil })
}

// playService passes each connection to the next replica that is ready, and returns its port.
func (in *installation) playService() int {
	listener, err := new(net.ListenConfig).Listen(in.t.Context(), "tcp", "127.0.0.1:0")
	in.must(err)
	in.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go in.forward(caller)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func (in *installation) forward(caller net.Conn) {
	defer caller.Close()
	ready := in.readyEndpoints()
	if len(ready) == 0 {
		return
	}
	in.mu.Lock()
	in.turn++
	address := ready[in.turn%len(ready)].address
	in.mu.Unlock()
	server, err := new(net.Dialer).DialContext(in.t.Context(), "tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, caller)
		_ = server.Close()
	}()
	_, _ = io.Copy(caller, server)
}
