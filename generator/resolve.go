package generator

import (
	"cmp"
	"context"
	"fmt"
	"go/build"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// entry is a resource of the config, checked against the Go package that it names.
type entry struct {
	config.Resource
	// pkg is nil for a built-in package that is not listed, but has a controller.
	pkg  *load.Package
	code templates.Package
	// positions holds where the config names a kind.
	positions map[templates.Kind]config.Position
}

func newEntry(r config.Resource, importPath string, code templates.Package) *entry {
	code.APIPath = importPath
	return &entry{Resource: r, code: code, positions: map[templates.Kind]config.Position{}}
}

// resolve checks every resource against its package, and every controller against the
// resources. Faults of the config go to the report; an error means that the go command itself failed.
func resolve(ctx context.Context, cfg *config.Config, report *config.Report) ([]*entry, manifests.Operator, error) {
	outputPath, err := gomod.ImportPath(cfg.Abs(cfg.Output.Value))
	if err != nil {
		report.Errorf(cfg.Output.Position, "output must be a folder that Go can import: %v", err)
	}

	blank := templates.Package{OutputPath: outputPath, OmitContext: !cfg.Context}
	var entries []*entry
	var importPaths []string
	for _, r := range cfg.Resources {
		path, err := importPath(cfg, r.Package.Value)
		if err != nil {
			report.Errorf(r.Package.Position, "%v", err)
			continue
		}
		importPaths = append(importPaths, path)
		entries = append(entries, newEntry(r, path, blank))
	}
	pkgs, err := load.New(cfg.Dir()).Load(ctx, importPaths...)
	if err != nil {
		return nil, manifests.Operator{}, err
	}

	for i, e := range entries {
		e.pkg = pkgs[i]
		e.resolve(ctx, report)
	}
	checkVersions(ctx, entries, report)
	cfg.Untyped = checkUntyped(ctx, cfg.Untyped, entries, report)
	entries, operator := declare(ctx, cfg, report, entries, blank)
	checkNames(entries, report)
	hasCRDs := slices.ContainsFunc(cfg.Resources, func(r config.Resource) bool { return r.CRDs })
	if cfg.Reference.Value != "" && !hasCRDs {
		report.Errorf(cfg.Reference.Position, "reference describes the generated CRDs; set `crds: true` on a package")
	}
	return entries, operator, nil
}

func importPath(cfg *config.Config, pkg string) (string, error) {
	info, err := os.Stat(cfg.Abs(pkg))
	isFolder := err == nil && info.IsDir()
	local := build.IsLocalImport(pkg)
	switch {
	case local && !isFolder:
		return "", fmt.Errorf("package %q is not a folder; the path is relative to the config", pkg)
	case local:
		return gomod.ImportPath(cfg.Abs(pkg))
	case isFolder && !couldBeImported(cfg, pkg):
		return "", fmt.Errorf("package %q is taken for an import path; did you mean %q?", pkg, "./"+pkg)
	}
	return pkg, nil
}

// couldBeImported reports whether pkg begins with a domain or the module's own path.
func couldBeImported(cfg *config.Config, pkg string) bool {
	first, _, _ := strings.Cut(pkg, "/")
	module, err := gomod.Find(cfg.Dir())
	return strings.Contains(first, ".") || err == nil && strings.HasPrefix(pkg+"/", module.Path+"/")
}

// resolve finds the entry's kinds and name.
func (e *entry) resolve(ctx context.Context, report *config.Report) {
	available, err := e.pkg.Kinds(ctx)
	if err != nil {
		report.Errorf(e.Package.Position, "cannot load %s: %v", e.Package.Value, err)
		return
	}
	if e.Deepcopy && !e.pkg.Editable {
		report.Errorf(e.Package.Position,
			"deepcopy writes into the package, and %s is not in this module or workspace; remove `deepcopy`",
			e.Package.Value)
	}
	parent, isInternal := gomod.InternalTo(e.pkg.Path)
	if isInternal && e.code.OutputPath != "" && !strings.HasPrefix(e.code.OutputPath+"/", parent+"/") {
		report.Errorf(e.Package.Position,
			"%s is internal, so only code below %s can import it; move the package or `output`",
			e.Package.Value, parent)
	}
	if e.Kinds == nil {
		for _, kind := range available {
			if kind.Watchable {
				e.code.Kinds = append(e.code.Kinds, templates.Kind(kind.Name))
			}
		}
		if len(e.code.Kinds) == 0 {
			if !e.Deepcopy { // Otherwise it holds types that kinds share.
				report.Warnf(e.Package.Position,
					"%s has no kind that can be watched; a kind embeds TypeMeta and ObjectMeta, and has a List type",
					e.Package.Value)
			}
			return
		}
	}
	e.resolveListedKinds(ctx, report)
	e.resolveName(report)
}

func (e *entry) resolveListedKinds(ctx context.Context, report *config.Report) {
	for _, listed := range e.Kinds {
		name, err := e.pkg.Kind(ctx, listed.Value)
		kind := templates.Kind(name)
		switch first, repeated := e.positions[kind]; {
		case err != nil:
			report.Errorf(listed.Position, "%v", err)
		case repeated:
			report.Errorf(listed.Position, "kind %s is already listed on line %d; remove one", kind, first.Line)
		default:
			e.positions[kind] = listed.Position
			e.code.Kinds = append(e.code.Kinds, kind)
		}
	}
	slices.Sort(e.code.Kinds)
}

func (e *entry) resolveName(report *config.Report) {
	e.code.Name = e.Name.Value
	if e.code.Name != "" {
		return
	}
	switch name, err := e.pkg.DefaultName(); {
	case err != nil:
		report.Errorf(e.Package.Position, "cannot name the generated packages: %v; set `name`", err)
	case !config.IsName(name):
		report.Errorf(e.Package.Position, "the default name %q cannot begin the name of a Go package; set `name`", name)
	default:
		e.code.Name = name
	}
}

// checkVersions reports a CRD that would lack a version that the config knows of.
// Applying it would withdraw that version from the cluster.
func checkVersions(ctx context.Context, entries []*entry, report *config.Report) {
	defined := map[*load.Package]bool{}
	for _, e := range entries {
		if e.CRDs && e.pkg.Err == nil {
			defined[e.pkg] = true
			if _, err := e.pkg.GroupVersion(); err != nil {
				report.Errorf(e.Package.Position, "crds needs the API group: %v", err)
			}
		}
	}
	if len(defined) == 0 {
		return
	}
	first := map[schema.GroupKind]*entry{}
	for _, e := range entries {
		kinds, _ := e.pkg.Kinds(ctx) // Faults have been reported.
		version, _ := e.pkg.GroupVersion()
		for _, kind := range kinds {
			key := version.WithKind(kind.Name).GroupKind()
			first[key] = cmp.Or(first[key], e)
			if defined[first[key].pkg] != defined[e.pkg] {
				report.Errorf(e.Package.Position,
					"%s and %s (line %d) hold versions of %s, which share a CRD; set `crds` on both or on neither",
					e.Package.Value, first[key].Package.Value, first[key].Package.Line, kind.Name)
				break
			}
		}
	}
}

// checkNames reports kinds that would declare the same names, and entries that would be generated
// into the same packages.
func checkNames(entries []*entry, report *config.Report) {
	named := map[string]*entry{}
	for _, e := range entries {
		for _, clash := range e.code.Clashes() {
			report.Errorf(cmp.Or(e.positions[clash.Second], e.Package.Position),
				"kinds %s and %s both need the name %s; list one of them in an entry of its own and set `name` there",
				clash.First, clash.Second, clash.Name)
		}
		switch first, taken := named[e.code.Name]; {
		case e.code.Name == "":
		case !taken:
			named[e.code.Name] = e
		case first.code.APIPath == e.code.APIPath:
			report.Errorf(e.Package.Position,
				"%s is already listed on line %d; merge the two entries, or set `name` on one",
				e.Package.Value, first.Package.Line)
		default:
			report.Errorf(e.Package.Position, "%s and %s (line %d) are both named %s; set `name` on one",
				e.Package.Value, first.Package.Value, first.Package.Line, e.code.Name)
		}
	}
}
