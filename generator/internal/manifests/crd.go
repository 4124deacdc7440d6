// Package manifests generates the YAML that installs an operator: its CRDs, with
// controller-tools, and the least role that its declared controllers need.
package manifests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v2"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"

	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

// API is a Go package whose kinds get CRDs.
type API struct {
	Path string
	schema.GroupVersion
	// Kinds adds to those that controller-tools finds, which embed TypeMeta and ObjectMeta directly.
	Kinds []string
}

// CRDs returns a CRD for each kind of the APIs, which are roots of the checked program, by
// the name of its file. The packages of one group give the versions of one CRD.
func CRDs(program *source.Program, apis []API) (files map[string][]byte, warnings source.Faults, err error) {
	parser, kinds := parse(program, apis)
	faults := drainErrors(program)
	if len(faults) > 0 {
		return nil, nil, faults.Err() // A faulty marker hides its package's types, and would cause further faults.
	}

	files = map[string][]byte{}
	var mu sync.Mutex
	var encoders errgroup.Group
	encoders.SetLimit(runtime.GOMAXPROCS(0))
	definedBy := map[string]string{}
	for _, kind := range slices.SortedFunc(maps.Keys(kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) }) {
		at := program.Fset.Position(kinds[kind].Pos())
		definition, err := define(parser, kind)
		if other, taken := definedBy[definition.Name]; taken && err == nil {
			err = fmt.Errorf("it has the plural of %s; set another with +kubebuilder:resource:path", other)
		}
		if err != nil {
			faults.Addf(at, "the CRD of %s: %v", kind.Kind, err)
		}
		for _, fault := range drainErrors(program) {
			if !fault.IsValid() {
				fault.Position = at
			}
			faults = append(faults, fault)
		}
		if definedBy[definition.Name] = kind.Kind; len(faults) > 0 {
			continue
		}
		encoders.Go(func() error {
			content, err := encodeCRD(definition)
			mu.Lock()
			defer mu.Unlock()
			files[CRDFile(kind.Group, definition.Spec.Names.Plural)] = content
			return err
		})
	}
	if err := encoders.Wait(); err != nil {
		return nil, nil, err
	}
	for _, api := range apis {
		if pkg := program.Package(api.Path); source.IsEditable(pkg) {
			warnings = append(warnings, misspeltMarkers(pkg)...)
		}
	}
	return files, warnings, faults.Err()
}

// CRDFile returns the name that controller-gen gives to the file of a CRD.
func CRDFile(group, plural string) string { return group + "_" + plural + ".yaml" }

// parse indexes the APIs' types, and returns where each kind is declared.
func parse(program *source.Program, apis []API) (*crd.Parser, map[schema.GroupKind]ast.Node) {
	parser := &crd.Parser{
		Collector: &markers.Collector{Registry: crdMarkers()},
		// The program has checked all that is needed, so there are no references to follow.
		Checker: &loader.TypeChecker{NodeFilters: []loader.NodeFilter{func(ast.Node) bool { return false }}},
		// controller-gen refuses floats unless it is told otherwise. Whoever has one has told it.
		AllowDangerousTypes: true,
	}
	crd.AddKnownTypes(parser)

	var roots []*loader.Package
	var found []schema.GroupKind
	for _, api := range apis {
		pkg := program.Package(api.Path)
		parser.NeedPackage(pkg)
		if _, indexed := parser.GroupVersions[pkg]; !indexed {
			continue // It is marked +kubebuilder:skip.
		}
		parser.GroupVersions[pkg], roots = api.GroupVersion, append(roots, pkg)
		for _, kind := range api.Kinds {
			found = append(found, api.WithKind(kind).GroupKind())
		}
	}
	if meta := crd.FindMetav1(roots); meta != nil {
		found = append(found, crd.FindKubeKinds(parser, meta)...)
	}

	kinds := map[schema.GroupKind]ast.Node{}
	for _, kind := range found {
		for _, pkg := range roots {
			if info := parser.LookupType(pkg, kind.Kind); info != nil && parser.GroupVersions[pkg].Group == kind.Group {
				kinds[kind] = info.RawSpec
			}
		}
	}
	return parser, kinds
}

// define returns the CRD of a kind. The parser records most faults in the packages instead.
func define(parser *crd.Parser, kind schema.GroupKind) (definition apiextensionsv1.CustomResourceDefinition, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("controller-tools failed on one of its types: %v", cause)
		}
	}()
	parser.NeedCRDFor(kind, nil)
	definition = parser.CustomResourceDefinitions[kind]

	scopes := []string{string(apiextensionsv1.NamespaceScoped), string(apiextensionsv1.ClusterScoped)}
	if scope := string(definition.Spec.Scope); !slices.Contains(scopes, scope) {
		return definition, fmt.Errorf("unknown scope %q in +kubebuilder:resource; %s", scope, suggest.Hint(scope, scopes))
	}
	// The name becomes that of a file, too.
	if len(validation.IsDNS1123Subdomain(definition.Name)) > 0 || !strings.Contains(kind.Group, ".") {
		return definition, fmt.Errorf("its name %q must be a lower-case plural and a group with a dot in it; see +groupName and +kubebuilder:resource:path", definition.Name)
	}
	return definition, nil
}

// encodeCRD writes what controller-gen does, except for the annotation with that tool's version.
func encodeCRD(definition apiextensionsv1.CustomResourceDefinition) ([]byte, error) {
	crd.FixTopLevelMetadata(definition)
	encoded, err := json.Marshal(map[string]any{
		"apiVersion": definition.APIVersion,
		"kind":       definition.Kind,
		"metadata":   definition.ObjectMeta,
		"spec":       definition.Spec,
	})
	if err != nil {
		return nil, err
	}
	// sigs.k8s.io/yaml would read the JSON with its YAML parser, at several times the cost.
	var document any
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	return encodeYAML(document)
}

func encodeYAML(document any) ([]byte, error) {
	content, err := yaml.Marshal(document)
	return append([]byte("---\n"), content...), err
}
