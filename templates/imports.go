package templates

import (
	"bytes"
	"path"
	"regexp"
	"slices"

	"github.com/dave/jennifer/jen"
)

const (
	reconcilePath    = "github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	bindingPath      = "github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	operatorPath     = "github.com/reconcilergen/reconciler-gen/runtime/operator"
	applyPath        = "github.com/reconcilergen/reconciler-gen/runtime/apply"
	unstructuredPath = "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientPath       = "sigs.k8s.io/controller-runtime/pkg/client"
	managerPath      = "sigs.k8s.io/controller-runtime/pkg/manager"
	predicatePath    = "sigs.k8s.io/controller-runtime/pkg/predicate"
	gomockPath       = "go.uber.org/mock/gomock"
)

// newFile starts a file of the generated package called name. The file may refer
// to the package's own kinds and to types.
func (p Package) newFile(name string, types ...Type) *jen.File {
	f := jen.NewFilePathName(path.Join(p.OutputPath, name), name)
	f.HeaderComment("//go:build " + HiddenFromGoGenerate)
	for _, importPath := range []string{
		reconcilePath, operatorPath, bindingPath, applyPath, p.ctrlPath(),
		unstructuredPath, clientPath, managerPath, predicatePath, gomockPath,
	} {
		f.ImportName(importPath, path.Base(importPath))
	}
	for _, t := range types {
		if !t.Untyped() {
			f.ImportAlias(t.APIPath, t.alias()) // jennifer numbers aliases that are the same.
		}
	}
	f.ImportAlias(p.APIPath, importAlias(p.Name))
	return f
}

var endsInVersion = regexp.MustCompile(`v\d+((alpha|beta)\d+)?$`)

// importAlias names the import of an API package. No keyword, and no other
// identifier in generated code, ends in a version or in "api".
func importAlias(name string) string {
	if endsInVersion.MatchString(name) {
		return name
	}
	return name + "api"
}

var (
	importLines = regexp.MustCompile(`(?m)^import \(\n((?:\t.*\n)+)\)$`)
	hasDomain   = regexp.MustCompile(`"[^/"]*\.`)
)

// groupImports sets the imports whose path has no domain apart from the others, as
// goimports does. jennifer writes one sorted group, and goimports would parse and
// format each file again.
func groupImports(source []byte) []byte {
	match := importLines.FindSubmatchIndex(source)
	if match == nil {
		return source
	}
	start, end := match[2], match[3]
	var standard, others []byte
	for line := range bytes.Lines(source[start:end]) {
		if hasDomain.Match(line) {
			others = append(others, line...)
		} else {
			standard = append(standard, line...)
		}
	}
	if standard == nil || others == nil {
		return source
	}
	return slices.Concat(source[:start], standard, []byte("\n"), others, source[end:])
}
