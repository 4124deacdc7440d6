package modeltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
)

// The resources of a world. Only accounts are not in the cluster.
const (
	widgets      = "widgets"
	configMaps   = "configmaps"
	secrets      = "secrets"
	claims       = "persistentvolumeclaims"
	deployments  = "deployments"
	statefulSets = "statefulsets"
	jobs         = "jobs"
	pods         = "pods"
	accounts     = "accounts"
)

var emptyLists = map[string]client.ObjectList{
	widgets: &testv1.WidgetList{}, configMaps: &corev1.ConfigMapList{}, secrets: &corev1.SecretList{},
	claims: &corev1.PersistentVolumeClaimList{}, deployments: &appsv1.DeploymentList{},
	statefulSets: &appsv1.StatefulSetList{}, jobs: &batchv1.JobList{}, pods: &corev1.PodList{},
}

func newList(resource string) client.ObjectList {
	return emptyLists[resource].DeepCopyObject().(client.ObjectList)
}

// A key names an object in a world's namespace.
type key struct{ resource, name string }

func (k key) String() string { return k.resource + "/" + k.name }

// owner returns the name of the Widget that an object is named after.
func (k key) owner() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(k.name, "data-"), "-")
	return name
}

// A version is an object as one write left it.
type version struct {
	key
	// revision is etcd's, which the resourceVersions of all kinds share. So it orders writes across kinds.
	revision int64
	object   client.Object
	// removed says that the write removed the object.
	removed bool
}

func (v version) isDeleted() bool { return v.removed || v.object.GetDeletionTimestamp() != nil }

func revisionOf(versioned interface{ GetResourceVersion() string }) int64 {
	revision, _ := strconv.ParseInt(versioned.GetResourceVersion(), 10, 64)
	return revision
}

// A history has every version of every object in a namespace. It may lag the server, by another amount for each kind.
type history struct {
	client    client.WithWatch
	namespace string

	mu       sync.Mutex
	versions map[key][]version
	grew     time.Time
}

// recordHistory watches an empty namespace until the test ends.
func recordHistory(t *testing.T, c client.WithWatch, namespace string) *history {
	h := &history{client: c, namespace: namespace, versions: map[key][]version{}}
	start := strconv.FormatInt(h.currentRevision(t), 10)
	for resource := range emptyLists {
		watcher, err := watchtools.NewRetryWatcherWithContext(t.Context(), start, &toolscache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return c.Watch(ctx, newList(resource), &client.ListOptions{Namespace: namespace, Raw: &options})
			},
		})
		must(t, err)
		go func() {
			for event := range watcher.ResultChan() {
				h.add(resource, event)
			}
		}()
	}
	return h
}

// add drops an error, after which the watch ends and isComplete fails.
func (h *history) add(resource string, event watch.Event) {
	obj, ok := event.Object.(client.Object)
	if !ok {
		return
	}
	v := version{key{resource, obj.GetName()}, revisionOf(obj), obj, event.Type == watch.Deleted}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.versions[v.key] = append(h.versions[v.key], v)
	h.grew = time.Now()
}

// silence returns the time since the last version came.
func (h *history) silence() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.grew)
}

// currentRevision asks the server.
func (h *history) currentRevision(t *testing.T) int64 {
	list := newList(jobs)
	must(t, h.client.List(t.Context(), list, client.InNamespace(h.namespace), client.Limit(1)))
	return revisionOf(list)
}

// of returns the versions of the objects that have had a key, oldest first.
func (h *history) of(k key) []version {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.versions[k]
}

// all returns every version, in the order of the writes.
func (h *history) all() []version {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := slices.Concat(slices.Collect(maps.Values(h.versions))...)
	slices.SortFunc(all, func(a, b version) int { return cmp.Compare(a.revision, b.revision) })
	return all
}

// live returns the latest version of an object, or nil if the object does not exist.
func live[T client.Object](h *history, k key) (obj T) {
	if versions := h.of(k); len(versions) > 0 && !versions[len(versions)-1].removed {
		obj = versions[len(versions)-1].object.(T)
	}
	return obj
}

// existing returns the objects of a resource that exist.
func (h *history) existing(resource string) (objects []client.Object) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for k, versions := range h.versions {
		if last := versions[len(versions)-1]; k.resource == resource && !last.removed {
			objects = append(objects, last.object)
		}
	}
	return objects
}

// isComplete returns an error unless the history ends with what the server holds.
func (h *history) isComplete(ctx context.Context) error {
	for resource := range emptyLists {
		list := newList(resource)
		if err := h.client.List(ctx, list, client.InNamespace(h.namespace)); err != nil {
			return err
		}
		var stored, recorded []int64
		err := meta.EachListItem(list, func(obj runtime.Object) error {
			stored = append(stored, revisionOf(obj.(client.Object)))
			return nil
		})
		for _, obj := range h.existing(resource) {
			recorded = append(recorded, revisionOf(obj))
		}
		if err != nil || !sets.New(stored...).Equal(sets.New(recorded...)) {
			return errors.Join(err, fmt.Errorf("the history of %s lags the server", resource))
		}
	}
	return nil
}
