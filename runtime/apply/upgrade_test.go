package apply_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// The namespaces of testdata/format1.json. The first is also its field manager.
const fixtureHome, fixtureAway = "shop", "shop-away"

// fixtureSets returns what commit 3748633 applied to write testdata/format1.json.
func fixtureSets(password string) (unnamed, extra []client.Object) {
	return []client.Object{
			migration("m:1"), apply.CreateOnly(secret("password", "k", password)), serviceAccount("web", "pull"),
			configMap("settings", "k", "v"), deployment("web", replicas(2)), in(fixtureAway, configMap("distant", "k", "v")),
			apply.Disposable(claim("cache")), apply.Keep(configMap("kept")),
		}, []client.Object{
			secret("extra", "k", "v"), apply.Wave(1, widget("part", "k", "v")), clusterRole(fixtureHome),
		}
}

// startWithOwnEtcd returns a control plane whose etcd the test can reach.
func startWithOwnEtcd(t *testing.T) (*reconciletest.Cluster, *envtest.Etcd) {
	etcd := &envtest.Etcd{Path: filepath.Join(reconciletest.Assets(t), "etcd"), DataDir: t.TempDir()}
	must(t, etcd.Start())
	t.Cleanup(func() { _ = etcd.Stop() })
	options := running("garbagecollector", "pvc-protection")
	options.APIServerFlags = map[string]string{"etcd-servers": etcd.URL.String()}
	return reconciletest.Start(t, options), etcd
}

// restore writes obj straight to etcd. The API server would give it a new UID, which digests and hook runs depend on.
func restore(t *testing.T, etcd *envtest.Etcd, obj *unstructured.Unstructured) {
	resource := strings.ToLower(obj.GetKind()) + "s"
	if obj.GroupVersionKind().Group == widgetKind.Group {
		resource = path.Join(widgetKind.Group, resource)
	}
	obj.SetResourceVersion("")
	value, err := obj.MarshalJSON()
	must(t, err)
	body, err := json.Marshal(map[string][]byte{"key": []byte(path.Join("/registry", resource, obj.GetNamespace(), obj.GetName())), "value": value})
	must(t, err)
	response, err := http.Post(etcd.URL.JoinPath("v3/kv/put").String(), "application/json", bytes.NewReader(body))
	must(t, errors.Join(err, response.Body.Close()))
	equal(t, "etcd's answer", response.StatusCode, http.StatusOK)
}

func TestWhatFormat1StoredIsTakenOverWithNoWrite(t *testing.T) {
	t.Parallel()
	cluster, etcd := startWithOwnEtcd(t)
	o := &operator{t: t, cluster: cluster, user: cluster.User, other: cluster.Client, namespace: fixtureHome, owner: widget("owner")}
	o.options.FieldManager = fixtureHome
	create(o, namespace(fixtureHome))
	create(o, namespace(fixtureAway))
	data, err := os.ReadFile("testdata/format1.json")
	must(t, err)
	var stored unstructured.UnstructuredList
	must(t, stored.UnmarshalJSON(data))
	for i := range stored.Items {
		restore(t, etcd, &stored.Items[i])
		equal(t, "managedFields", get(o, &stored.Items[i]).GetManagedFields(), stored.Items[i].GetManagedFields())
	}
	o.run()

	unnamed, extra := fixtureSets("another")
	both := func(ctx context.Context, owner *Widget) (apply.Result, error) {
		if result, err := o.applier.Set("extra").Apply(ctx, owner, extra...); err != nil {
			return result, err
		}
		return o.applier.Apply(ctx, owner, unnamed...)
	}
	must(t, o.handle(both).Err)
	o.Quiet(t)
	equal(t, "writes", o.requests(http.MethodPatch), []string{"owner/status"})
	equal(t, "deletes", o.requests(http.MethodDelete), nil)
	equal(t, "the password", string(get(o, secret("password")).Data["k"]), "first")

	o.setHandler(nil)
	did(t, o.apply(unnamed[:5]...), "Released ConfigMap kept", "Deleted ConfigMap distant", "Deleted PersistentVolumeClaim cache")
	o.delete(o.owner)
	o.awaitGone(append(append(unnamed[:7:7], extra...), o.owner)...)
	o.released(configMap("kept"))
}
