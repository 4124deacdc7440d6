// Package rights turns the API server's refusal of a role or a binding into the
// markers that would give the operator the rights that it lacks.
package rights

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The server lists each missing rule as {APIGroups:["apps"], Resources:["deployments"], Verbs:["get" "list"]},
// and has no other way of saying which they are.
const refusal = "is attempting to grant RBAC permissions not currently held"

var (
	rule   = regexp.MustCompile(`\{((?:\w+:\[[^\]]*\](?:, )?)+)\}`)
	field  = regexp.MustCompile(`(\w+):\[([^\]]*)\]`)
	quoted = regexp.MustCompile(`"([^"]*)"`)

	markerArguments = map[string]string{
		"APIGroups": "groups", "Resources": "resources", "ResourceNames": "resourceNames",
		"NonResourceURLs": "urls", "Verbs": "verbs",
	}
)

// Explain returns err, with the markers to add in front if the server refused to
// let the operator grant rights that it does not hold.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	_, rules, refused := strings.Cut(err.Error(), refusal)
	var markers []string
	for _, match := range rule.FindAllStringSubmatch(rules, -1) {
		if marker := markerFor(match[1]); !slices.Contains(markers, marker) {
			markers = append(markers, marker)
		}
	}
	if !refused || markers == nil {
		return err
	}
	return fmt.Errorf("the operator can grant only the rights that it holds: "+
		"add %s to its code, and generate again: %w", strings.Join(markers, " and "), err)
}

func markerFor(rule string) string {
	var arguments []string
	for _, match := range field.FindAllStringSubmatch(rule, -1) {
		var values []string
		for _, value := range quoted.FindAllStringSubmatch(match[2], -1) {
			values = append(values, cmp.Or(value[1], `""`))
		}
		arguments = append(arguments, markerArguments[match[1]]+"="+strings.Join(values, ";"))
	}
	return "`// +kubebuilder:rbac:" + strings.Join(arguments, ",") + "`"
}
