package templates

import (
	"path"
	"regexp"

	"github.com/dave/jennifer/jen"
)

const (
	reconcilePath = "github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	managerPath   = "sigs.k8s.io/controller-runtime/pkg/manager"
	predicatePath = "sigs.k8s.io/controller-runtime/pkg/predicate"
	gomockPath    = "go.uber.org/mock/gomock"
)

// newFile starts a file of the generated package called name.
func (p Package) newFile(name string) *jen.File {
	f := jen.NewFilePathName(path.Join(p.OutputPath, name), name)
	f.HeaderComment("//go:build " + HiddenFromGoGenerate)
	for _, importPath := range []string{reconcilePath, managerPath, predicatePath, gomockPath, p.ctrlPath()} {
		f.ImportName(importPath, path.Base(importPath))
	}
	f.ImportAlias(p.APIPath, p.apiAlias())
	return f
}

var endsInVersion = regexp.MustCompile(`v\d+((alpha|beta)\d+)?$`)

// apiAlias names the import of the API package. No keyword, and no other
// identifier in generated code, ends in a version or in "api".
func (p Package) apiAlias() string {
	if endsInVersion.MatchString(p.Name) {
		return p.Name
	}
	return p.Name + "api"
}
