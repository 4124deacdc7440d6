package inputs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// ServerOptions configure a [Server].
type ServerOptions struct {
	// Namespaces are the only ones that are read. Empty means all.
	Namespaces []string
	// ListOnce says to list each kind when it is first asked for, and to answer every read from
	// that list. Requests then do not grow with the number of owners.
	ListOnce bool
	// NoPolls has every poll return [ErrNotPolled].
	NoPolls bool
}

// A Server is the source that asks the API server, and wakes nobody. It is safe for concurrent use.
type Server struct {
	cluster cluster.Cluster
	client  apiClient
	options ServerOptions

	mu    sync.Mutex
	lists map[discovery.Resource]func() ([]*Object, error)
}

// NewServer returns the source for c, whose kinds are given. It sends no request.
func NewServer(c cluster.Cluster, kinds *discovery.Kinds, options ServerOptions) *Server {
	lists := map[discovery.Resource]func() ([]*Object, error){}
	return &Server{cluster: c, client: apiClient{kinds: kinds}, options: options, lists: lists}
}

// Connect is [NewServer] for a caller that does not have the kinds of c.
func Connect(c cluster.Cluster, options ServerOptions) (*Server, error) {
	kinds, err := discovery.New(c)
	if err != nil {
		return nil, err
	}
	return NewServer(c, kinds, options), nil
}

// Cluster returns the cluster that s reads.
func (s *Server) Cluster() cluster.Cluster { return s.cluster }

// Inputs begins a pass over an owner. dependents may be nil.
func (s *Server) Inputs(ownerNamespace string, dependents Dependents) *Inputs {
	return &Inputs{source: s, scheme: s.cluster.GetScheme(), namespace: ownerNamespace, dependents: dependents}
}

// InputsPreferring is [Server.Inputs], but takes an object that watcher has cached from there. Such a copy may lag.
func (s *Server) InputsPreferring(watcher *Watcher, ownerNamespace string, dependents Dependents) *Inputs {
	in := s.Inputs(ownerNamespace, dependents)
	in.source = preferringSource{Server: s, watcher: watcher}
	return in
}

type preferringSource struct {
	*Server
	watcher *Watcher
}

func (s preferringSource) get(
	ctx context.Context, of *discovery.Resource, key client.ObjectKey, applied *Object,
) (*Object, error) {
	return s.Server.get(ctx, of, key, cmp.Or(applied, s.watcher.cached(of, key)))
}

var errOtherNamespace = errors.New("--namespace does not include its namespace")

func (s *Server) resource(ctx context.Context, kind schema.GroupVersionKind) (*discovery.Resource, error) {
	return s.client.kinds.Served(ctx, kind)
}

func (s *Server) get(
	ctx context.Context, of *discovery.Resource, key client.ObjectKey, applied *Object,
) (*Object, error) {
	switch {
	case !s.covers(key.Namespace):
		return nil, errOtherNamespace
	case applied != nil:
		return applied, nil
	case !s.options.ListOnce:
		return s.client.get(ctx, of, key)
	}
	all, err := s.listOnce(ctx, of)
	i, found := slices.BinarySearchFunc(all, key, func(o *Object, key client.ObjectKey) int {
		return compareKeys(o.Key, key)
	})
	if !found {
		return nil, err
	}
	return all[i], nil
}

func (s *Server) list(ctx context.Context, of *discovery.Resource, q Query) ([]*Object, error) {
	switch {
	case !s.covers(q.Namespace):
		return nil, errOtherNamespace
	case !s.options.ListOnce:
		return s.listNamespaces(ctx, of, q)
	}
	all, err := s.listOnce(ctx, of)
	matches := metawatch.Matcher(q.Selector)
	var selected []*Object
	for _, object := range all {
		if (q.Namespace == "" || q.Namespace == object.Key.Namespace) && matches(object.labels) {
			selected = append(selected, object)
		}
	}
	return selected, err
}

func (s *Server) covers(namespace string) bool {
	return namespace == "" || len(s.options.Namespaces) == 0 || slices.Contains(s.options.Namespaces, namespace)
}

// listOnce returns all objects of a resource, sorted by namespace and name.
func (s *Server) listOnce(ctx context.Context, of *discovery.Resource) ([]*Object, error) {
	s.mu.Lock()
	list := s.lists[*of]
	if list == nil {
		list = sync.OnceValues(func() ([]*Object, error) {
			objects, err := s.listNamespaces(ctx, of, Query{Selector: labels.Everything()})
			slices.SortFunc(objects, byKey)
			return objects, err
		})
		s.lists[*of] = list
	}
	s.mu.Unlock()
	return list()
}

func (s *Server) listNamespaces(ctx context.Context, of *discovery.Resource, q Query) ([]*Object, error) {
	list := func(q Query) ([]*Object, error) { return s.client.list(ctx, of, q) }
	return inEachNamespace(of, q, s.options.Namespaces, list)
}

// inEachNamespace answers a query of all namespaces from those that may be read. If that list is empty, all may.
func inEachNamespace(
	of *discovery.Resource, q Query, readable []string, list func(Query) ([]*Object, error),
) ([]*Object, error) {
	if !of.Namespaced || q.Namespace != metav1.NamespaceAll || len(readable) == 0 {
		return list(q)
	}
	var all []*Object
	for _, namespace := range readable {
		objects, err := list(Query{Namespace: namespace, Selector: q.Selector})
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func (*Server) lastChange(context.Context, *discovery.Resource) (time.Time, error) {
	return time.Time{}, nil
}

func (*Server) invalidate(schema.GroupKind, client.ObjectKey) {}

func (*Server) anyReplaced(context.Context, []*Object) (bool, error) { return false, nil }

func (s *Server) answers() *answers {
	if s.options.NoPolls {
		return nil
	}
	return &answers{}
}
