package chart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// AllNamespaces stands for every namespace in [Options.Namespaces].
const AllNamespaces = "*"

// Options say what a chart may do beyond its owner's namespace. Whoever may edit an owner
// controls the values, and most charts let values add any object or run any template.
// So each option gives those people what it gives the chart, up to the operator's own rights.
type Options struct {
	// Namespaces are the others that templates may read and write.
	Namespaces []string
	// ClusterScoped lets templates read and write cluster-scoped objects. The files in crds/ are always allowed.
	ClusterScoped bool
	// TakeOver has a new owner take over the release of this chart that Helm has
	// under its name. Without it, such a release is an error. Put "helm" into the
	// applier's PreviousManagers too, so that fields which Helm set can be removed.
	TakeOver bool
}

// A Chart renders one chart for any number of owners. It is safe for concurrent use.
type Chart struct {
	*source
	cluster cluster.Cluster
	options Options
	// servers holds a *server for each *rest.Config.
	servers sync.Map
}

// New loads the chart in fsys, which holds Chart.yaml, or else one .tgz or one folder with
// a chart in it. Embed a folder with the prefix "all:", or Go leaves out _helpers.tpl.
//
// c may be nil if Render is called by a declared controller or in a loop, whose cluster is then used.
// New sends no request.
func New(c cluster.Cluster, fsys fs.FS, opts Options) (*Chart, error) {
	for _, namespace := range opts.Namespaces {
		if namespace != AllNamespaces && len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("chart: %q in Options.Namespaces is not the name of a namespace", namespace)
		}
	}
	opts.Namespaces = slices.Clone(opts.Namespaces)
	loaded, err := load(fsys)
	if err != nil {
		return nil, fmt.Errorf("chart: %w", err)
	}
	return &Chart{source: loaded, cluster: c, options: opts}, nil
}

// Must returns c, and panics if there is an error. It is for a chart that is embedded in the program.
func Must(c *Chart, err error) *Chart {
	if err != nil {
		panic(err)
	}
	return c
}

// Render returns the objects of the owner's release, for Apply. They are unstructured, and the
// caller may change them. One is the Secret that holds the release's revision and generated
// values; it must be applied with the rest, in the owner's default set. Render writes nothing.
//
// values is anything that encodes as a JSON object, or nil. It is merged into the chart's own.
//
// In a loop or a declared controller, what templates look up wakes the owner, and templates run
// again only if that, the values or the cluster's capabilities have changed. Elsewhere each
// call reads from the server and runs them. With an error there are no objects. For a terminating
// owner, which needs only its delete hooks, there may be none either.
func (c *Chart) Render(ctx context.Context, owner client.Object, values any) ([]client.Object, error) {
	if owner == nil {
		return nil, errors.New("chart: the owner is nil")
	}
	objects, err := c.render(ctx, owner, values)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", c.helm.Name(), err)
	}
	return objects, nil
}

func (c *Chart) render(ctx context.Context, owner client.Object, values any) ([]client.Object, error) {
	r, err := c.newRequest(ctx, owner, values)
	if err != nil {
		return nil, err
	}
	memory := pass.From(ctx).Memory
	last := pass.Recall[*rendering](memory, c)
	if last == nil || !last.answers(ctx, r) {
		memory.Store(claimedRelease(r.releaseKey().Name), true)
		if last, err = r.render(ctx, last); err != nil {
			return nil, err
		}
		memory.Store(c, last)
	}

	// A certificate that is valid for no time is due at once, and must not keep its owner busy.
	if last.renew.After(time.Now()) {
		r.inputs.WakeAt(last.renew, "a generated certificate", "it is due for renewal")
	}
	definitions, err := r.missingDefinitions(ctx, last.definitions)
	if err != nil {
		return nil, err
	}
	history, err := r.claimHistory(ctx, last.helmSecrets)
	if err != nil {
		return nil, err
	}
	objects := slices.Grow(append(definitions, history...), len(last.objects))
	for _, obj := range last.objects {
		objects = append(objects, obj.Thaw())
	}
	return objects, nil
}
