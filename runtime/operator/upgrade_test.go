package operator_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// In testdata/upgrade/stored.json, commit d6904e7 has left these owners:
//
//   - database is ready. Its StatefulSet has reloaded once, and its Deployment never has.
//   - blog is a chart's release, at revision 2.
//   - stale is ready, and reloads from a ConfigMap and a Secret outside its set.
//   - rolling has run its hook for version 2, and holds the only place until its pods are available.
//   - queued is still at version 1.
func TestWhatTheSecondReleaseStoredIsTakenOver(t *testing.T) {
	t.Parallel()
	s, stored := restoreUpgradeFixture(t, "garbagecollector")
	nodes := reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	nodes.Hold(reconciletest.Named("rolling", "database-backup", "blog-backup"))
	changes := s.watchChanges(stored)
	allReady := func(names ...string) (err error) {
		for _, name := range names {
			err = errors.Join(err, s.says(name, apply.ReasonReady, "")())
		}
		return err
	}

	t.Log("Nothing restarts, runs again or changes, and the rollout keeps its place.")
	mgr := s.Run(t, upgradedOperator("2").Setup, reconciletest.InNamespaces(s.namespace))
	mgr.Converges(t, func() error {
		return errors.Join(allReady("database", "blog", "stale"),
			s.says("rolling", apply.ReasonProgressing, "")(), s.says("queued", apply.ReasonRolloutQueued, "")())
	})
	s.must(changes.are())

	t.Log("The rollout goes on.")
	s.must(reconciletest.RollOut(t.Context(), s.Client, s.key("rolling")))
	mgr.Converges(t, func() error {
		return errors.Join(allReady("rolling", "queued"), changes.are("Deployment queued", "Job queued-migrate"))
	})

	t.Log("The delete hooks run first, even in the foreground, and the data stays with its password.")
	for name, workload := range map[string]client.Object{"database": &appsv1.StatefulSet{}, "blog": &appsv1.Deployment{}} {
		owner := &widget{}
		s.must(s.get(name, owner))
		s.must(s.Client.Delete(t.Context(), owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
		reconciletest.Eventually(t, s.exists(name+"-backup", &batchv1.Job{}))
		s.must(s.get(name, workload))
		if workload.GetDeletionTimestamp() != nil {
			t.Errorf("%s is being deleted before its backup", name)
		}
		s.must(reconciletest.CompleteJob(t.Context(), s.Client, s.key(name+"-backup")))
		reconciletest.Eventually(t, s.gone(owner))
	}
	s.create(&widget{ObjectMeta: named("database")})
	reconciletest.Eventually(t, s.says("database", apply.ReasonReady, ""))
	for _, name := range []string{"PersistentVolumeClaim data-database-0", "Secret database-password"} {
		if slices.Contains(changes.list(), name) {
			t.Errorf("%s did not outlast its owner", name)
		}
	}
}

// A build that dropped the stored sums would restart nothing at an upgrade, but would also miss these edits.
func TestWhatChangedDuringAnUpgradeIsActedOn(t *testing.T) {
	t.Parallel()
	s, stored := restoreUpgradeFixture(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	changes := s.watchChanges(stored)
	s.patch(configMap("stale-settings", ""), `{"data": {"text": "edited"}}`)
	s.patch(secret("stale-login", ""), `{"stringData": {"password": "edited"}}`)
	s.patch(&widget{ObjectMeta: named("blog")}, `{"spec": {"text": "3"}}`)
	s.patch(&widget{ObjectMeta: named("database")}, `{"spec": {"text": "edited"}}`)

	mgr := s.Run(t, upgradedOperator("2").Setup, reconciletest.InNamespaces(s.namespace))
	var ready []string
	mgr.Converges(t, func() error {
		return errors.Join(s.count(5, apply.ReasonReady, &ready)(), changes.are(
			"ConfigMap stale-settings", "Deployment stale", "Secret stale-login", "Deployment stale-login",
			"Deployment blog", "Job blog-migrate",
			"ConfigMap database-config", "StatefulSet database", "Pod database-0",
			"Deployment queued", "Job queued-migrate",
		))
	})
	var blog appsv1.Deployment
	s.must(s.get("blog", &blog))
	if revision := blog.Spec.Template.Annotations["revision"]; revision != "3" {
		t.Errorf("the release has revision %s, want 3", revision)
	}
}

// restoreUpgradeFixture starts a control plane that holds the stored objects. It writes them straight
// to etcd, because the API server would give them new UIDs, on which sums and hook runs depend.
func restoreUpgradeFixture(t *testing.T, controllers ...string) (space, []unstructured.Unstructured) {
	etcd := &envtest.Etcd{Path: filepath.Join(reconciletest.Assets(t), "etcd"), DataDir: t.TempDir()}
	if err := etcd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = etcd.Stop() })
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme:    []func(*runtime.Scheme) error{upgradedOperator("").AddToScheme},
		CRDPaths:       []string{"internal/fixture/config/test.example.com_widgets.yaml"},
		Controllers:    controllers,
		APIServerFlags: map[string]string{"etcd-servers": etcd.URL.String()},
	})
	s := space{cluster, t, upgradeNamespace}
	s.must(s.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: named(s.namespace)}))

	data, err := os.ReadFile("testdata/upgrade/stored.json")
	s.must(err)
	var stored unstructured.UnstructuredList
	s.must(stored.UnmarshalJSON(data))
	for _, obj := range stored.Items {
		s.putInEtcd(etcd, &obj)
	}
	return s, stored.Items
}

func (s space) putInEtcd(etcd *envtest.Etcd, obj *unstructured.Unstructured) {
	resource := strings.ToLower(obj.GetKind()) + "s"
	if obj.GetKind() == "Widget" {
		resource = path.Join(obj.GroupVersionKind().Group, resource)
	}
	obj.SetResourceVersion("")
	value, err := obj.MarshalJSON()
	s.must(err)
	key := path.Join("/registry", resource, obj.GetNamespace(), obj.GetName())
	body, err := json.Marshal(map[string][]byte{"key": []byte(key), "value": value})
	s.must(err)
	response, err := http.Post(etcd.URL.JoinPath("v3/kv/put").String(), "application/json", bytes.NewReader(body))
	s.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("etcd answered %s for %s", response.Status, key)
	}
}

// storedChanges are the objects that have come, gone or differed from the fixture, if only for a moment.
type storedChanges struct {
	// stored holds the substance of each object in the fixture, by kind and name.
	stored map[string]string

	mu      sync.Mutex
	changed sets.Set[string]
}

// substance is what users notice of an object. It leaves out the metadata, which a new release may edit.
func substance(obj *unstructured.Unstructured) string {
	template, _, _ := unstructured.NestedMap(obj.Object, "spec", "template")
	unstructured.RemoveNestedField(template, "metadata", "creationTimestamp") // Before 1.34, the server adds it as null.
	data := obj.Object["data"]
	if strings.HasPrefix(obj.GetName(), "reconciler-gen.release.") {
		data = nil // A new release may add to it. The values that it holds show in the chart's Secrets.
	}
	return fmt.Sprint(obj.GetUID(), obj.GetDeletionTimestamp() != nil, template, data)
}

func (s space) watchChanges(stored []unstructured.Unstructured) *storedChanges {
	c := &storedChanges{stored: map[string]string{}, changed: sets.New[string]()}
	kinds := sets.New[schema.GroupVersionKind]()
	for _, obj := range stored {
		kinds.Insert(obj.GroupVersionKind())
		c.stored[obj.GetKind()+" "+obj.GetName()] = substance(&obj)
	}
	for kind := range kinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		events, err := s.Client.Watch(s.t.Context(), list, client.InNamespace(s.namespace))
		s.must(err)
		go func() {
			for event := range events.ResultChan() {
				c.note(event)
			}
		}()
	}
	return c
}

func (c *storedChanges) note(event watch.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	obj, ok := event.Object.(*unstructured.Unstructured)
	if !ok || event.Type == watch.Error {
		c.changed.Insert(fmt.Sprint("a watch failed: ", event.Object))
		return
	}
	name := obj.GetKind() + " " + obj.GetName()
	if event.Type == watch.Deleted || substance(obj) != c.stored[name] {
		c.changed.Insert(name)
	}
}

func (c *storedChanges) list() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return sets.List(c.changed)
}

func (c *storedChanges) are(want ...string) error {
	slices.Sort(want)
	if got := c.list(); !slices.Equal(got, want) {
		return fmt.Errorf("%q have changed, want %q", got, want)
	}
	return nil
}
