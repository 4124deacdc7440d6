package manifests

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-tools/pkg/markers"

	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

const rbacMarker = "kubebuilder:rbac"

var ruleDefinition = markers.Must(markers.MakeDefinition(rbacMarker, markers.DescribesPackage, Rule{}))

// knownVerbs are the verbs of Kubernetes itself. Other software may check any verb.
var knownVerbs = []string{
	"*", "approve", "attest", "bind", "create", "delete", "deletecollection", "escalate", "get", "head",
	"impersonate", "list", "options", "patch", "post", "proxy", "put", "sign", "update", "use", "watch",
}

// parseRule returns no rule for the marker of something else. doubt is about what is allowed, but probably not meant.
func parseRule(marker string) (_ *Rule, doubt string, _ error) {
	if marker != "+"+rbacMarker && !strings.HasPrefix(marker, "+"+rbacMarker+":") {
		if _, ok := meantMarker(marker, []string{rbacMarker}); ok && strings.Contains(marker, "verbs=") {
			return nil, "", fmt.Errorf("this marker is unknown; did you mean +%s:?", rbacMarker)
		}
		return nil, "", nil
	}
	value, err := ruleDefinition.Parse(marker)
	if err != nil {
		return nil, "", errors.New(explain(ruleDefinition, err.Error()))
	}
	rule, _ := value.(Rule)
	if err := rule.validate(); err != nil {
		return nil, "", fmt.Errorf("+%s %w", rbacMarker, err)
	}
	for _, verb := range rule.Verbs {
		if meant, ok := suggest.Typo(verb, knownVerbs); ok && meant != verb {
			doubt = fmt.Sprintf("Kubernetes has no verb %q; did you mean %q?", verb, meant)
		}
	}
	for _, resource := range rule.Resources {
		if resource != strings.ToLower(resource) {
			doubt = fmt.Sprintf("a resource is named by its lower-case plural; did you mean %q?",
				DefaultPlural(resource))
		}
	}
	return &rule, doubt, nil
}

// validate refuses what the API server would, and what would grant more than it seems to.
func (r Rule) validate() error {
	switch {
	case len(r.Verbs) == 0:
		return errors.New("needs verbs, as in verbs=get;list")
	case slices.ContainsFunc(slices.Concat(r.Verbs, r.Resources, r.ResourceNames, r.URLs), isEmpty):
		return errors.New("has an empty item in a list")
	case len(r.URLs) > 0 && (len(r.Resources) > 0 || r.Namespace != ""):
		return errors.New("with urls can have neither resources nor a namespace")
	case len(r.URLs) == 0 && (len(r.Groups) == 0 || len(r.Resources) == 0):
		return errors.New(`needs groups and resources, as in groups="",resources=pods, or urls`)
	}
	return nil
}
