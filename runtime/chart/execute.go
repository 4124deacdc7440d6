package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/limit"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A revision is what the templates are run for. Running them changes nothing in it.
type revision struct {
	*request
	values  map[string]any
	release *release
	// forgets reports whether one of the release's own live objects is to count as missing. It may be nil.
	forgets func(live *unstructured.Unstructured) bool
}

// An execution is one run of the templates.
type execution struct {
	revision
	served *discovery.Served

	objects     []*unstructured.Unstructured
	definitions []*definition
	// defined says of each kind that the chart defines whether it is namespaced.
	defined map[schema.GroupKind]bool
	lookups []lookup
	// own are the release's own objects that lookup found, in the order in which it first found them.
	own []*unstructured.Unstructured
	// pending are the release's replacements that lookup has made.
	pending []replacement
	// secrets are the values of the Secrets that lookup found.
	secrets []string
	// unanswered is the error of a lookup that may succeed later.
	unanswered error
}

// execute runs the templates once. With an error, the execution says what they had looked up.
func (v revision) execute(ctx context.Context, source *generated.Source) (e *execution, err error) {
	e = &execution{revision: v, defined: map[schema.GroupKind]bool{}}
	e.served, err = v.served(ctx, recent)
	if err != nil {
		return e, err
	}
	version, err := v.kubeVersion(e.served)
	if err != nil {
		return e, err
	}
	files, err := e.runEngine(ctx, *version, source)
	if err == nil {
		err = e.parse(files)
	}
	if err == nil {
		return e, nil
	}
	secrets := slices.Concat(e.secrets, v.release.Generated.Secrets(), source.Secrets())
	err = errors.New(explain(err, v.values, secrets))
	if e.unanswered != nil || ctx.Err() != nil {
		return e, err
	}
	return e, terminal.Mark(err)
}

func (e *execution) runEngine(
	ctx context.Context, version common.KubeVersion, source *generated.Source,
) (map[string]string, error) {
	helm, values := copyChart(e.helm), runtime.DeepCopyJSON(e.values)
	e.release.Integers.Restore(values)
	if err := chartutil.ProcessDependencies(helm, values); err != nil {
		return nil, err
	}
	e.noteDefinitions(helm)
	options := common.ReleaseOptions{
		Name: e.owner.GetName(), Namespace: e.owner.GetNamespace(),
		Revision: e.release.Revision, IsInstall: e.release.Install, IsUpgrade: !e.release.Install,
	}
	scope, err := valuesutil.ToRenderValues(helm, values, options, &common.Capabilities{
		KubeVersion: version,
		APIVersions: apiVersions(e.served, e.definitions),
		HelmVersion: common.DefaultCapabilities.HelmVersion,
	})
	if err != nil {
		return nil, err
	}

	budget := limit.NewBudget(ctx)
	trace := rewriter.NewTrace(budget)
	funcs := budget.Funcs(steadyFuncs(e.release.Time))
	maps.Copy(funcs, trace.Funcs())
	maps.Copy(funcs, source.Funcs(trace.Place))
	funcs["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := e.lookUp(ctx, schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
		if err != nil {
			return nil, err
		}
		return found, budget.SpendOnRead(found)
	}
	return engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, helm, scope)
}

// noteDefinitions notes those in crds/ of the chart and of the subcharts that are enabled.
func (e *execution) noteDefinitions(helm *helmchart.Chart) {
	for _, crd := range helm.CRDObjects() {
		for _, d := range e.source.definitions[crd.File] {
			// Aliases of one subchart have the same definitions.
			isSame := func(other *definition) bool { return other.kind == d.kind && other.key == d.key }
			if !slices.ContainsFunc(e.definitions, isSame) {
				e.definitions = append(e.definitions, d)
				e.defined[d.defines.GroupKind] = d.defines.namespaced
			}
		}
	}
}

func (e *execution) parse(files map[string]string) error {
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(path.Base(name), "NOTES.txt") })
	if err := limit.CheckOutput(files); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		// Helm adds a line end, which shows in a block of text that comes last.
		objects, err := parseManifests(files[name], "\n")
		if err != nil {
			return fmt.Errorf("%s: in its output, %w", name, err)
		}
		e.objects = append(e.objects, slices.DeleteFunc(objects, neverRuns)...)
	}
	if len(e.objects) > limit.MaxObjects {
		return limit.ErrTooManyObjects
	}
	for _, obj := range e.objects {
		if kind := kindDefinedBy(obj); kind.Kind != "" {
			e.defined[kind.GroupKind] = kind.namespaced
		}
	}
	e.place(e.objects)
	return nil
}
