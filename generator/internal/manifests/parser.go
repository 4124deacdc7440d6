package manifests

import (
	"go/ast"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"
)

// quantityPattern bounds the digits and the exponent, which controller-gen's pattern does not. Parsing takes time
// in proportion to the exponent's value, so one object with "1e-999999999" would stop every client that decodes it.
const quantityPattern = `^[+-]?([0-9]{1,64}(\.[0-9]{0,64})?|\.[0-9]{1,64})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$`

// newParser returns a parser that is set up as controller-gen's, apart from what docs/crds.md lists.
func newParser() *crd.Parser {
	parser := &crd.Parser{
		Collector: &markers.Collector{Registry: crdMarkers()},
		// The program has checked all that is needed, so there are no references to follow.
		Checker: &loader.TypeChecker{NodeFilters: []loader.NodeFilter{func(ast.Node) bool { return false }}},
		// controller-gen refuses floats unless it is told otherwise. Whoever has one has told it.
		AllowDangerousTypes: true,
		// Otherwise the API server drops the name and the labels of a pod's or a claim's template.
		GenerateEmbeddedObjectMeta: true,
	}
	crd.AddKnownTypes(parser)

	amend(parser, "k8s.io/apimachinery/pkg/apis/meta/v1", "ObjectMeta", func(s *apiextensionsv1.JSONSchemaProps) {
		s.Properties["generateName"] = s.Properties["name"]
	})
	amend(parser, "k8s.io/apimachinery/pkg/api/resource", "Quantity", func(s *apiextensionsv1.JSONSchemaProps) {
		s.Pattern = quantityPattern
	})
	const unstructured = "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	amend(parser, unstructured, "Unstructured", func(s *apiextensionsv1.JSONSchemaProps) {
		s.XPreserveUnknownFields = new(true)
	})
	return parser
}

// amend edits a schema that controller-tools has built in.
func amend(parser *crd.Parser, importPath, typeName string, edit func(*apiextensionsv1.JSONSchemaProps)) {
	addBuiltIn := parser.PackageOverrides[importPath]
	parser.PackageOverrides[importPath] = func(p *crd.Parser, pkg *loader.Package) {
		addBuiltIn(p, pkg)
		id := crd.TypeIdent{Package: pkg, Name: typeName}
		schema := p.Schemata[id]
		edit(&schema)
		p.Schemata[id] = schema
	}
}
