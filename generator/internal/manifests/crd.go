// Package manifests generates the YAML that installs an operator: its CRDs, with
// controller-tools, the least role that its declared controllers need, and its webhooks.
package manifests

import (
	"bytes"
	"encoding/json"
	"go/token"
	"runtime"
	"strings"

	"go.yaml.in/yaml/v2"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/crdcheck"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// API is a Go package whose kinds get CRDs.
type API struct {
	Path string
	schema.GroupVersion
	// Kinds adds to those that controller-tools finds, which embed TypeMeta and ObjectMeta directly.
	Kinds   []string
	Options config.CRDOptions
	// Converted holds the operator's Service for each kind that the operator converts.
	Converted map[string]config.Service
}

// A CRD is a checked definition, and its file.
type CRD struct {
	crdcheck.Kind
	FileName string
	Content  []byte
}

// CRDs returns a CRD for each kind of the APIs, which are roots of the checked program.
// The packages of one group give the versions of one CRD.
func CRDs(program *source.Program, apis []API) (crds []CRD, warnings source.Faults, err error) {
	parser := newParser()
	kinds := findKinds(parser, program, apis)
	if faults := drainErrors(program); len(faults) > 0 {
		return nil, nil, faults.Err() // A faulty marker hides its package's types, and would cause further faults.
	}

	// The parser defines one CRD at a time, while the others are checked and encoded.
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	results := make([]crdFile, len(kinds))
	definedBy := map[string]string{}
	for i, k := range kinds {
		definition, faults := k.define(parser, program)
		if other, taken := definedBy[definition.Name]; taken && len(faults) == 0 {
			faults.Addf(k.at, "the CRD of %s: it has the plural of %s; set another with +kubebuilder:resource:path",
				k.Kind, other)
		}
		definedBy[definition.Name] = k.Kind
		if len(faults) > 0 {
			results[i].faults = faults
			continue
		}
		workers.Go(func() (err error) {
			results[i], err = k.finish(definition, program)
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, nil, err
	}

	var faults source.Faults
	for _, result := range results {
		crds = append(crds, result.CRD)
		faults, warnings = append(faults, result.faults...), append(warnings, result.warnings...)
	}
	for _, api := range apis {
		if pkg := program.Package(api.Path); source.IsEditable(pkg) {
			warnings = append(warnings, misspeltMarkers(pkg)...)
		}
	}
	if len(faults) > 0 {
		return nil, warnings, faults.Err()
	}
	return crds, warnings, nil
}

// CRDFile returns the name that controller-gen gives to the file of a CRD.
func CRDFile(group, plural string) string { return group + "_" + plural + ".yaml" }

// A crdFile is the outcome for one kind. It has no content if it has faults.
type crdFile struct {
	CRD
	faults, warnings source.Faults
}

// finish checks and encodes the kind's CRD.
func (k *kind) finish(definition *apiextensionsv1.CustomResourceDefinition, program *source.Program) (crdFile, error) {
	checked := crdcheck.Kind{Definition: definition, Types: k.types, Program: program}
	faults := crdcheck.Check(checked)
	if len(faults) > 0 {
		return crdFile{faults: faults}, nil
	}
	content, err := encodeCRD(definition)
	return crdFile{
		CRD:      CRD{Kind: checked, FileName: CRDFile(k.Group, definition.Spec.Names.Plural), Content: content},
		warnings: installWarnings(definition, k.options, k.at),
	}, err
}

// installWarnings are about a CRD that the API server accepts or refuses depending on how it is installed.
func installWarnings(
	definition *apiextensionsv1.CustomResourceDefinition, options config.CRDOptions, at token.Position,
) source.Faults {
	var warnings source.Faults
	kind := definition.Spec.Names.Kind
	// Whoever has set a limit has chosen the size.
	if options.MaxDescriptionLength == nil && crdcheck.NeedsServerSideApply(definition) {
		warnings.Addf(at, "warning: the CRD of %s is over 256 KiB, so \"kubectl apply\" needs --server-side; "+
			"\"crds: {maxDescriptionLength: N}\" in the config shortens its descriptions, and ends this warning", kind)
	}
	const approval = apiextensionsv1.KubeAPIApprovedAnnotation
	if isProtected(definition.Spec.Group) && definition.Annotations[approval] == "" {
		warnings.Addf(at,
			"warning: the API server refuses the CRD of %s without the annotation %s, since its group is "+
				"Kubernetes' own; choose another group, or add that with +kubebuilder:metadata:annotations",
			kind, approval)
	}
	return warnings
}

func isProtected(group string) bool {
	return strings.HasSuffix("."+group, ".k8s.io") || strings.HasSuffix("."+group, ".kubernetes.io")
}

// encodeCRD writes what controller-gen does, except for the annotation with that tool's version.
func encodeCRD(definition *apiextensionsv1.CustomResourceDefinition) ([]byte, error) {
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

func encodeAll[Document any](documents []Document) ([]byte, error) {
	var content []byte
	for _, document := range documents {
		encoded, err := encodeYAML(document)
		if err != nil {
			return nil, err
		}
		content = append(content, encoded...)
	}
	return content, nil
}
