package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// A snapshot is the source of a plan. It lists each kind once, when that is first
// asked for, so that requests do not grow with the number of owners.
type snapshot struct {
	cluster cluster.Cluster
	// namespaces is empty for all.
	namespaces []string

	mu    sync.Mutex
	lists map[schema.GroupVersionKind]func() ([]client.Object, error)
}

func newSnapshot(target cluster.Cluster, namespaces []string) *snapshot {
	return &snapshot{cluster: target, namespaces: namespaces, lists: map[schema.GroupVersionKind]func() ([]client.Object, error){}}
}

func (s *snapshot) namespaced(kind schema.GroupVersionKind) (bool, error) {
	return apiutil.IsGVKNamespaced(kind, s.cluster.GetRESTMapper())
}

func (s *snapshot) get(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey, obj client.Object) error {
	if key.Namespace != "" && len(s.namespaces) > 0 && !slices.Contains(s.namespaces, key.Namespace) {
		return fmt.Errorf("reading %s: --namespace does not include its namespace", idOf(kind, key))
	}
	if namespaced, _ := s.namespaced(kind); namespaced && key.Namespace == "" {
		return fmt.Errorf("reading %s: the key needs a namespace, since the owner has none", idOf(kind, key))
	}
	objects, err := s.all(ctx, kind)
	if err != nil {
		return err
	}
	i, found := slices.BinarySearchFunc(objects, key, compareKey)
	if !found {
		return notFound(kind, key.Name)
	}
	if err := copyInto(obj, objects[i]); err != nil {
		return fmt.Errorf("reading %s: %w", idOf(kind, key), err)
	}
	return nil
}

// all returns the objects of a kind, sorted by namespace and name. They are
// unstructured, so that one which does not fit the Go type spoils no other.
func (s *snapshot) all(ctx context.Context, kind schema.GroupVersionKind) ([]client.Object, error) {
	s.mu.Lock()
	list, ok := s.lists[kind]
	if !ok {
		list = sync.OnceValues(func() ([]client.Object, error) { return s.list(ctx, kind) })
		s.lists[kind] = list
	}
	s.mu.Unlock()
	return list()
}

func (s *snapshot) list(ctx context.Context, kind schema.GroupVersionKind, filters ...client.ListOption) ([]client.Object, error) {
	namespaced, err := s.namespaced(kind)
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("%w: install the CustomResourceDefinition of %s", err, kind.Kind)
	}
	if err != nil {
		return nil, err
	}
	namespaces := s.namespaces
	if !namespaced || len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	var objects []client.Object
	for _, namespace := range namespaces {
		pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(listKind(kind))
			options := &client.ListOptions{Namespace: namespace, Limit: page.Limit, Continue: page.Continue}
			return list, s.cluster.GetAPIReader().List(ctx, list, options.ApplyOptions(filters))
		})
		err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			objects = append(objects, item.(client.Object))
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %v", kind.GroupKind(), err) //nolint:errorlint // A kind's NotFound must not pass for an object's.
		}
	}
	slices.SortFunc(objects, func(a, b client.Object) int { return compareKey(a, client.ObjectKeyFromObject(b)) })
	return objects, nil
}

func compareKey(obj client.Object, key client.ObjectKey) int {
	return cmp.Or(cmp.Compare(obj.GetNamespace(), key.Namespace), cmp.Compare(obj.GetName(), key.Name))
}
