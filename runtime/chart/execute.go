package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

const (
	maxOutputSize = 32 << 20
	maxRenderTime = time.Minute
)

var errTooSlow = fmt.Errorf("the templates run for longer than the limit of %s", maxRenderTime)

// An execution is one run of the templates.
type execution struct {
	*request
	capabilities *capabilities
	// hidden are objects that lookup does not find.
	hidden    []apply.ID
	generator generated.Source

	objects     []*unstructured.Unstructured
	definitions []*definition
	// defined says of each kind that the chart defines whether it is namespaced.
	defined map[schema.GroupKind]bool
	lookups []lookup
	// own are the objects of this owner's that lookup found.
	own []apply.ID
	// secrets are the values of the Secrets that lookup found.
	secrets []string
	// unanswered is the error of a lookup that may succeed later.
	unanswered error
}

// executeKeepingOwn deals with a chart that renders an object only if lookup does not find it.
// Under Helm that object stays until the next upgrade. Here it would be pruned and created
// without end, so the templates are run again as if it were missing.
func (r *request) executeKeepingOwn(ctx context.Context, values map[string]any, rel *release) (*execution, error) {
	first, err := r.execute(ctx, values, rel, nil)
	if err != nil {
		return nil, err
	}
	dropped := slices.DeleteFunc(first.own, first.renders)
	if len(dropped) == 0 {
		return first, nil
	}
	second, err := r.execute(ctx, values, rel, dropped)
	switch {
	case err == nil && slices.ContainsFunc(dropped, second.renders):
		return second, nil
	case err == nil || terminal.Is(err): // The objects are left out for another reason.
		return first, nil
	}
	return nil, err
}

func (e *execution) renders(id apply.ID) bool {
	return slices.ContainsFunc(e.objects, func(obj *unstructured.Unstructured) bool { return idOf(obj) == id })
}

// execute changes neither values nor rel.
func (r *request) execute(ctx context.Context, values map[string]any, rel *release, hidden []apply.ID) (_ *execution, err error) {
	e := &execution{request: r, hidden: hidden, defined: map[schema.GroupKind]bool{}}
	if e.capabilities, err = r.capabilities(ctx, recent); err != nil {
		return nil, err
	}
	if wanted, version := r.helm.Metadata.KubeVersion, e.capabilities.version; wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()) {
		return nil, fmt.Errorf("it needs Kubernetes %s, and the cluster is %s", wanted, version.Version)
	}
	limited, cancel := context.WithTimeoutCause(ctx, maxRenderTime, errTooSlow)
	defer cancel()
	files, err := e.runEngine(limited, runtime.DeepCopyJSON(values), rel)
	if err == nil {
		err = e.parse(files)
	}
	if err == nil {
		return e, nil
	}
	err = errors.New(explain(err, values, slices.Concat(e.secrets, rel.Generated.Secrets(), e.generator.Used.Secrets())))
	if e.unanswered != nil || limited.Err() != nil {
		return nil, err
	}
	return nil, terminal.Mark(err)
}

func (e *execution) runEngine(ctx context.Context, values map[string]any, rel *release) (map[string]string, error) {
	helm := copyChart(e.helm)
	if err := chartutil.ProcessDependencies(helm, values); err != nil {
		return nil, err
	}
	for _, crd := range helm.CRDObjects() {
		for _, d := range e.source.definitions[crd.File] {
			// Aliases of one subchart have the same definitions.
			if !slices.ContainsFunc(e.definitions, func(other *definition) bool { return other.kind == d.kind && other.key == d.key }) {
				e.definitions, e.defined[d.defines.GroupKind] = append(e.definitions, d), d.defines.namespaced
			}
		}
	}
	scope, err := valuesutil.ToRenderValues(helm, values, common.ReleaseOptions{
		Name: e.owner.GetName(), Namespace: e.owner.GetNamespace(), Revision: rel.Revision, IsInstall: rel.Install, IsUpgrade: !rel.Install,
	}, e.capabilities.forHelm(e.definitions))
	if err != nil {
		return nil, err
	}

	trace := rewriter.NewTrace(ctx)
	e.generator = generated.Source{Kept: rel.Generated, Now: time.Now(), Place: trace.Place}
	funcs := steadyFuncs(rel.Time, trace.Spend)
	maps.Copy(funcs, trace.Funcs())
	maps.Copy(funcs, e.generator.Funcs())
	funcs["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		return e.lookUp(ctx, schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
	}
	return engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, helm, scope)
}

func (e *execution) parse(files map[string]string) error {
	size := 0
	for _, text := range files {
		size += len(text)
	}
	if size > maxOutputSize {
		return fmt.Errorf("the output is larger than the limit of %d MiB", maxOutputSize>>20)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(path.Base(name), "NOTES.txt") {
			continue
		}
		objects, err := parseManifests(files[name], "\n") // Helm adds a line end, which shows in a block of text that comes last.
		if err != nil {
			return fmt.Errorf("%s: in its output, %w", name, err)
		}
		e.objects = append(e.objects, slices.DeleteFunc(objects, neverRuns)...)
	}
	for _, obj := range e.objects {
		if kind := kindDefinedBy(obj); kind.Kind != "" {
			e.defined[kind.GroupKind] = kind.namespaced
		}
	}
	e.place(e.objects)
	return nil
}
