package scaffold

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// Workspace is what a new kind joins.
type Workspace struct {
	// Config has only its defaults if the file does not exist yet.
	Config *config.Config
	// Entries are its resources, and the built-in packages that it has controllers for.
	Entries []Entry
	// Types are the kinds in the packages of its resources.
	Types []templates.Type
}

// Entry is a package for which a config generates code.
type Entry struct {
	config.Resource
	// Package is nil unless the entry is among the resources.
	Package *load.Package
	// Stem begins the names of the generated packages.
	Stem string
}

// apiPackage is where a new kind's types go.
type apiPackage struct {
	Dir, Path, GoName, Stem string
	exists                  bool
	// entry is nil if the config lists the package already.
	entry *resource
}

// place returns the package that holds the kind's group and version, or else a new one.
// local are the packages at and below the config's folder.
func (w Workspace) place(gvk schema.GroupVersionKind, local []*load.Package) (apiPackage, error) {
	holdsVersion := func(pkg *load.Package) bool {
		version, err := pkg.GroupVersion()
		return err == nil && pkg.Editable && version == gvk.GroupVersion()
	}
	for _, e := range w.Entries {
		if e.Package != nil && holdsVersion(e.Package) {
			if !e.Deepcopy || !e.CRDs {
				return apiPackage{}, fmt.Errorf("%s belongs in %s; "+
					"set `deepcopy: true` and `crds: true` on line %d of the config first",
					gvk.Kind, e.Resource.Package.Value, e.Resource.Package.Line)
			}
			return join(e.Package, gvk.Kind, e.Stem)
		}
	}

	var api apiPackage
	var err error
	if i := slices.IndexFunc(local, holdsVersion); i >= 0 {
		api, err = join(local[i], gvk.Kind, "")
	} else {
		api, err = w.newPackage(gvk.GroupVersion())
	}
	if err != nil {
		return api, err
	}
	folder, err := localImport(w.Config.Dir(), api.Dir)
	api.Stem, api.entry = w.freeStem(gvk.GroupVersion()), &resource{Package: folder, Deepcopy: true, CRDs: true}
	if api.Stem != load.DefaultName(gvk.Group, gvk.Version) {
		api.entry.Name = api.Stem
	}
	return api, err
}

// join fails if the package cannot take the kind.
func join(pkg *load.Package, kind, stem string) (apiPackage, error) {
	api := apiPackage{Dir: pkg.Dir, Path: pkg.Path, GoName: pkg.Name, Stem: stem, exists: true}
	if others, err := pkg.OthersWriteDeepcopy(); others || err != nil {
		return api, cmp.Or(err, fmt.Errorf("another generator writes the deepcopy methods of %s; "+
			"add %s with that tool, and then its controller to the config", pkg.Path, kind))
	}
	for _, suffix := range []string{"", "Spec", "Status", "List"} {
		if declared, err := pkg.Declares(kind + suffix); declared || err != nil {
			return api, cmp.Or(err, fmt.Errorf("%s already declares %s; "+
				"choose another name or, for a kind that exists, add its controller to the config",
				pkg.Path, kind+suffix))
		}
	}
	return api, nil
}

// newPackage takes api/VERSION or, if that is in use, a folder that is also named after the group.
func (w Workspace) newPackage(version schema.GroupVersion) (apiPackage, error) {
	label, _, _ := strings.Cut(version.Group, ".")
	var folder string
	for _, group := range []string{"", load.Squash(label), load.Squash(version.Group)} {
		folder = path.Join("api", group, version.Version)
		if files, _ := os.ReadDir(w.Config.Abs(folder)); len(files) == 0 {
			importPath, err := gomod.ImportPath(w.Config.Abs(folder))
			return apiPackage{Dir: w.Config.Abs(folder), Path: importPath, GoName: version.Version}, err
		}
	}
	return apiPackage{}, fmt.Errorf("%s is in use, and is not the package of %s; move it", folder, version)
}

// freeStem returns the default name of an entry, unless that is invalid or is, or may come to be, another's.
func (w Workspace) freeStem(version schema.GroupVersion) string {
	taken := names{"metav1": true}
	for _, t := range catalog.Builtin() {
		taken[load.DefaultName(t.Group, t.Version)] = true
	}
	for _, e := range w.Entries {
		taken[e.Stem] = true
	}
	if name := load.DefaultName(version.Group, version.Version); taken.claim(name) {
		return name
	}
	return taken.claimLike(version.String())
}
