// Package crdcheck finds what the API server would refuse in a CRD, and where a CRD would
// have it drop data. Each fault has the position of the Go type or field that causes it.
//
// The server's whole validation links client-go and CEL, which would slow the generator's build and
// start. So this package calls the parts that link neither: the rules of structural schemas, pruning,
// and the validation of values. It states the other rules itself, and compiles no CEL rule.
package crdcheck

import (
	"fmt"
	"go/token"
	"go/types"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// A Kind is a CRD and the Go types that it was made from.
type Kind struct {
	Definition *apiextensionsv1.CustomResourceDefinition
	// Types holds the type of each version, by the version's name.
	Types   map[string]types.Object
	Program *source.Program
}

// Check returns the faults of a kind's CRD. It changes nothing, and is safe for concurrent use.
func Check(kind Kind) source.Faults {
	c := &checker{Kind: kind}
	c.checkNames()
	c.checkSize()
	var versions []version
	for _, defined := range kind.Definition.Spec.Versions {
		v, err := c.newVersion(defined)
		if err != nil {
			c.faultAt(c.positionOf(defined.Name), "%v", err)
			continue
		}
		c.checkSchema(v)
		c.checkColumns(v)
		c.checkScale(v)
		c.checkSelectableFields(v)
		versions = append(versions, v)
	}
	c.checkVersions(versions)
	return c.faults
}

// A checker collects the faults of one kind.
type checker struct {
	Kind
	faults source.Faults
}

// positionOf returns where the kind's type is declared in a version.
func (c *checker) positionOf(version string) token.Position {
	return c.Program.Fset.Position(c.Types[version].Pos())
}

func (c *checker) faultAt(at token.Position, format string, args ...any) {
	c.faults.Addf(at, "the CRD of %s: %s", c.Definition.Spec.Names.Kind, fmt.Sprintf(format, args...))
}

// faultInKind records a fault that belongs to no single version.
func (c *checker) faultInKind(format string, args ...any) {
	c.faultAt(c.positionOf(c.Definition.Spec.Versions[0].Name), format, args...)
}

// faultIn records a fault whose message continues the path of a node, as in "spec.size" + " is recursive".
func (c *checker) faultIn(n *node, format string, args ...any) {
	c.faultAt(c.Program.Fset.Position(n.pos), "%s %s", n.name(), fmt.Sprintf(format, args...))
}
