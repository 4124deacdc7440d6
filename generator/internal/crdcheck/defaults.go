package crdcheck

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// checkDefault validates a default against the schema of its node, as the API server does.
func (c *checker) checkDefault(n *node) {
	value := n.Default.Object
	if value == nil {
		return
	}
	// Inside a map the server validates a default only when an object gets it, and fills in the default's own
	// fields first. A struct that lacks a required field may then be valid.
	inMap := n.hasAncestor(func(ancestor *node) bool { return ancestor.mapValues() != nil })
	if inMap && (n.Type == "object" || n.Type == "array") {
		return
	}

	var problems []string
	tracking := schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	for _, unknown := range pruning.PruneWithOptions(runtime.DeepCopyJSONValue(value), n.Structural, false, tracking) {
		problems = append(problems, unknown+" is an unknown field")
	}
	for _, err := range validate.NewSchemaValidator(n.ToKubeOpenAPI(), nil, "", strfmt.Default).Validate(value).Errors {
		problems = append(problems, strings.TrimLeft(strings.Replace(err.Error(), " in body", "", 1), ". "))
	}
	if len(problems) == 0 {
		return
	}
	slices.Sort(problems)
	encoded, _ := json.Marshal(value) // It came from JSON.
	c.faultIn(n, "has the default %s, which its schema rejects (%s); change the default or the validation",
		encoded, strings.Join(problems, ", "))
}
