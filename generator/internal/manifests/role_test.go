package manifests

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestManualListsTheRightsThatAreGenerated(t *testing.T) {
	table := "| Resource | Verbs | Why |\n|---|---|---|\n"
	for _, r := range rights {
		table += fmt.Sprintf("| %s | `%s` | %s |\n", r.subject, strings.Join(r.verbs, "`, `"), r.reason)
	}
	page, err := os.ReadFile("../../../docs/rbac.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(page), "\n\n"+table+"\n") {
		t.Errorf("docs/rbac.md lacks this table:\n%s", table)
	}
}

// grants spells out each single thing that the rules allow.
func grants(rules []Rule) map[string]bool {
	all := map[string]bool{}
	for _, rule := range rules {
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{"(any)"}
		}
		for _, verb := range rule.Verbs {
			for _, url := range rule.URLs {
				all[verb+" "+url] = true
			}
			for _, group := range rule.Groups {
				for _, resource := range rule.Resources {
					for _, name := range names {
						all[strings.Join([]string{verb, strings.TrimPrefix(group, "core"), resource, name}, " ")] = true
					}
				}
			}
		}
	}
	return all
}

func TestMergedRulesGrantTheSameInAnyOrder(t *testing.T) {
	some := func(least int, values ...string) *rapid.Generator[[]string] {
		return rapid.SliceOfN(rapid.SampledFrom(values), least, 3)
	}
	rule := rapid.Custom(func(t *rapid.T) Rule {
		r := Rule{Verbs: some(1, "get", "list", "patch", "*").Draw(t, "verbs"), URLs: some(0, "/metrics", "/logs").Draw(t, "urls")}
		if len(r.URLs) == 0 {
			r.Groups = some(1, "", "core", "apps", "*").Draw(t, "groups")
			r.Resources = some(1, "pods", "pods/log", "jobs", "*").Draw(t, "resources")
			r.ResourceNames = some(0, "a", "b").Draw(t, "names")
		}
		return r
	})
	rapid.Check(t, func(t *rapid.T) {
		rules := rapid.SliceOfN(rule, 0, 8).Draw(t, "rules")
		merged := merge(rules)
		if !maps.Equal(grants(rules), grants(merged)) {
			t.Fatalf("grants differ (-given +merged):\n%s", cmp.Diff(grants(rules), grants(merged)))
		}
		if diff := cmp.Diff(merged, merge(rapid.Permutation(rules).Draw(t, "order"))); diff != "" {
			t.Fatalf("the order matters:\n%s", diff)
		}
	})
}
