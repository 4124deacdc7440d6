package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

// How old an answer of the server may be.
const (
	anyAge  time.Duration = math.MaxInt64
	recent                = 10 * time.Second
	justNow               = 100 * time.Millisecond
)

// discoveryLag is how long after a change to a definition we wait for discovery to show it.
const discoveryLag = 500 * time.Millisecond

// capabilities are what a cluster serves. They never change.
type capabilities struct {
	version common.KubeVersion
	// kinds holds each served kind. An empty Kind stands for the version of the group.
	kinds      sets.Set[schema.GroupVersionKind]
	namespaced map[schema.GroupKind]bool
}

// offline are the capabilities when there is no cluster: the stable kinds of the Kubernetes that we test with.
var offline = sync.OnceValue(func() *capabilities {
	c := &capabilities{version: common.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"}, kinds: sets.New[schema.GroupVersionKind]()}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if kind.Version == "v1" || kind.Version == "v2" {
			c.kinds.Insert(kind, kind.GroupVersion().WithKind(""))
		}
	}
	return c
})

// forHelm adds the kinds in crds/, which Helm installs before it renders.
func (c *capabilities) forHelm(definitions []*definition) *common.Capabilities {
	names := sets.New[string]()
	for kind := range c.kinds {
		names.Insert(strings.TrimSuffix(kind.GroupVersion().String()+"/"+kind.Kind, "/"))
	}
	for _, d := range definitions {
		for _, version := range d.defines.versions {
			names.Insert(d.defines.Group+"/"+version, d.defines.Group+"/"+version+"/"+d.defines.Kind)
		}
	}
	return &common.Capabilities{KubeVersion: c.version, APIVersions: sets.List(names), HelmVersion: common.DefaultCapabilities.HelmVersion}
}

// A server remembers the capabilities of one cluster, for all owners.
type server struct {
	discovery *discovery.DiscoveryClient
	// inputs reads for a call of Render outside a pass.
	inputs *inputs.Server
	// blind says that the operator may not watch definitions.
	blind atomic.Bool

	mu    sync.Mutex
	known *capabilities
	asked time.Time
}

func (c *Chart) serverOf(target cluster.Cluster) (*server, error) {
	known, ok := c.servers.Load(target.GetConfig())
	if !ok {
		client, err := discovery.NewDiscoveryClientForConfigAndClient(metawatch.Unthrottled(target.GetConfig()), target.GetHTTPClient())
		if err != nil {
			return nil, err
		}
		reader, err := inputs.Connect(target, inputs.ServerOptions{})
		if err != nil {
			return nil, err
		}
		known, _ = c.servers.LoadOrStore(target.GetConfig(), &server{discovery: client, inputs: reader})
	}
	return known.(*server), nil
}

// capabilities returns the same pointer for as long as they are the same. If the chart
// asks which APIs there are, a change to any definition wakes the owner.
func (r *request) capabilities(ctx context.Context, maxAge time.Duration) (*capabilities, error) {
	s := r.server
	if s == nil {
		return offline(), nil
	}
	var settled time.Time
	if r.asksForAPIs && !s.blind.Load() {
		changed, err := r.inputs.LastChange(ctx, crdKind)
		if apierrors.IsForbidden(err) {
			s.blind.Store(true)
		} else if err != nil {
			return nil, err
		}
		settled = changed.Add(discoveryLag)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known != nil && s.asked.After(settled) && time.Since(s.asked) < maxAge {
		return s.known, nil
	}
	time.Sleep(time.Until(settled))
	asked := time.Now()
	fresh, err := s.discover(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking what the cluster serves: %w", err)
	}
	if s.asked = asked; !reflect.DeepEqual(fresh, s.known) {
		s.known = fresh
	}
	return s.known, nil
}

func (s *server) discover(ctx context.Context) (*capabilities, error) {
	info, err := s.discovery.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(info.GitVersion)
	if err != nil {
		return nil, err
	}
	c := &capabilities{version: *version, kinds: sets.New[schema.GroupVersionKind](), namespaced: map[schema.GroupKind]bool{}}
	_, lists, err := s.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		c.keepUnavailable(slices.Collect(maps.Keys(partial.Groups)), s.known)
	} else if err != nil {
		return nil, err
	}
	for _, list := range lists {
		c.kinds.Insert(schema.FromAPIVersionAndKind(list.GroupVersion, ""))
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			if c.kinds.Insert(kind); !strings.Contains(resource.Name, "/") {
				c.namespaced[kind.GroupKind()] = resource.Namespaced
			}
		}
	}
	return c, nil
}

// keepUnavailable counts an aggregated API that is down as served, or its outage would prune objects.
func (c *capabilities) keepUnavailable(versions []schema.GroupVersion, before *capabilities) {
	for _, version := range versions {
		c.kinds.Insert(version.WithKind(""))
	}
	if before == nil {
		return
	}
	for kind := range before.kinds {
		if slices.Contains(versions, kind.GroupVersion()) {
			c.kinds.Insert(kind)
			if namespaced, ok := before.namespaced[kind.GroupKind()]; ok {
				c.namespaced[kind.GroupKind()] = namespaced
			}
		}
	}
}
