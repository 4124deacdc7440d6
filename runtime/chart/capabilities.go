package chart

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// How old an answer of the server may be.
const (
	anyAge  = 100 * 365 * 24 * time.Hour
	recent  = 10 * time.Second
	justNow = 100 * time.Millisecond
)

// discoveryLag is how long after a change to a definition we wait for discovery to show it.
const discoveryLag = 500 * time.Millisecond

// offline is what is served when there is no cluster: the stable kinds of the Kubernetes that we test with.
var offline = sync.OnceValue(func() *discovery.Served {
	served := &discovery.Served{Version: "v1.34.0", Kinds: sets.New[schema.GroupVersionKind]()}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if kind.Version == "v1" || kind.Version == "v2" {
			served.Kinds.Insert(kind, kind.GroupVersion().WithKind(""))
		}
	}
	return served
})

// A server is what all owners in one cluster share.
type server struct {
	catalog *discovery.Catalog
	// inputs reads for a call of Render outside a pass.
	inputs *inputs.Server
	// mayNotWatchDefinitions is set once the server has refused that watch.
	mayNotWatchDefinitions atomic.Bool
}

func (c *Chart) serverOf(target cluster.Cluster) (*server, error) {
	if known, ok := c.servers.Load(target.GetConfig()); ok {
		return known.(*server), nil
	}
	catalog, err := discovery.NewCatalog(target)
	if err != nil {
		return nil, err
	}
	reader, err := inputs.Connect(target, inputs.ServerOptions{})
	if err != nil {
		return nil, err
	}
	known, _ := c.servers.LoadOrStore(target.GetConfig(), &server{catalog: catalog, inputs: reader})
	return known.(*server), nil
}

// served returns the same pointer for as long as the cluster serves the same. If the
// chart asks which APIs there are, a change to any definition wakes the owner.
func (r *request) served(ctx context.Context, maxAge time.Duration) (*discovery.Served, error) {
	if r.server == nil {
		return offline(), nil
	}
	since := time.Now().Add(-maxAge)
	if r.asksForAPIs && !r.server.mayNotWatchDefinitions.Load() {
		changed, err := r.inputs.LastChange(ctx, crdKind)
		if apierrors.IsForbidden(err) {
			r.server.mayNotWatchDefinitions.Store(true)
		} else if err != nil {
			return nil, err
		}
		if settled := changed.Add(discoveryLag); settled.After(since) {
			since = settled
		}
	}
	return r.server.catalog.Served(ctx, since)
}

// kubeVersion returns the cluster's version, or an error if the chart does not allow that version.
func (r *request) kubeVersion(served *discovery.Served) (*common.KubeVersion, error) {
	version, err := common.ParseKubeVersion(served.Version)
	if err != nil {
		return nil, err
	}
	if wanted := r.helm.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()) {
		return nil, fmt.Errorf("it needs Kubernetes %s, and the cluster is %s", wanted, version.Version)
	}
	return version, nil
}

// apiVersions adds the kinds in crds/, which Helm installs before it renders.
func apiVersions(served *discovery.Served, definitions []*definition) common.VersionSet {
	names := sets.New[string]()
	for kind := range served.Kinds {
		names.Insert(strings.TrimSuffix(kind.GroupVersion().String()+"/"+kind.Kind, "/"))
	}
	for _, d := range definitions {
		for _, version := range d.defines.versions {
			names.Insert(d.defines.Group+"/"+version, d.defines.Group+"/"+version+"/"+d.defines.Kind)
		}
	}
	return sets.List(names)
}
