package inputs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/metawatch"
)

func selectorOf(t *testing.T, text string) labels.Selector {
	t.Helper()
	selector, err := labels.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

func TestListOptions(t *testing.T) {
	type options = []client.ListOption
	db := client.MatchingLabels{"app": "db"}
	for name, test := range map[string]struct {
		given options
		want  string
	}{
		"none":                      {nil, "in [] select []"},
		"a namespace":               {options{client.InNamespace("shop"), db}, "in [shop] select [app=db]"},
		"an empty namespace":        {options{client.InNamespace("")}, "in [] select []"},
		"all namespaces":            {options{client.InNamespace("shop"), AllNamespaces{}, db}, "everywhere select [app=db]"},
		"a namespace after all":     {options{AllNamespaces{}, client.InNamespace("shop")}, "in [shop] select []"},
		"selectors in either order": {options{client.HasLabels{"role"}, db}, "in [] select [app=db,role]"},
		"a selector after labels": {
			options{db, client.MatchingLabelsSelector{Selector: selectorOf(t, "zone in (b,a)")}},
			"in [] select [app=db,zone in (a,b)]",
		},
		"a struct of options": {
			options{&client.ListOptions{Namespace: "shop", LabelSelector: selectorOf(t, "a!=b")}}, "in [shop] select [a!=b]",
		},
		"a selector of nothing": {options{client.MatchingLabelsSelector{Selector: labels.Nothing()}, db}, "select nothing"},
		"a comma in a value":    {options{client.MatchingLabels{"app": "db,role"}}, "its selector is invalid"},
		"a bad key to have":     {options{client.HasLabels{"no good"}}, "its selector is invalid"},
		"a field selector":      {options{client.MatchingFields{"a": "b"}}, "no field selector"},
		"a limit":               {options{client.Limit(1)}, "always whole"},
		"nil":                   {options{nil}, "an option is nil"},
	} {
		parsed, err := parseListOptions(test.given)
		got := fmt.Sprintf("in [%s] select [%v]", parsed.namespace, parsed.selector)
		switch {
		case err != nil:
			got = err.Error()
		case parsed.selector == nil:
			got = "select nothing"
		case parsed.allNamespaces:
			got = fmt.Sprintf("everywhere select [%v]", parsed.selector)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestListIndexAgreesWithTryingEachSelector(t *testing.T) {
	index := listIndex{}
	var all []*entry
	for _, namespace := range []string{"", "shop", "other"} {
		for _, text := range []string{
			"", "app", "!app", "app=db", "app=", "app!=db", "app in (db)", "app in (db,web)", "app=db,app=web",
			"app=db,role=primary", "app=db,role", "role=primary", "app=d", "pp=db",
		} {
			e := newEntry(input{key: client.ObjectKey{Namespace: namespace}, isList: true, selector: text}, selectorOf(t, text))
			index.add(e)
			all = append(all, e)
		}
	}
	states := []metawatch.State{{}}
	for _, set := range []labels.Set{
		{}, {"app": ""}, {"app": "db"}, {"app": "web"}, {"app": "db", "role": "primary"}, {"role": "primary"},
	} {
		states = append(states, metawatch.State{Version: "1", Labels: metawatch.EncodeLabels(set)})
	}
	key := client.ObjectKey{Namespace: "shop", Name: "a"}
	for _, before := range states {
		for _, after := range states {
			affected := index.affectedBy(metawatch.Change{Key: key, Before: before, After: after})
			for _, e := range all {
				has := func(state metawatch.State) bool { return state.Exists() && e.query().matches(key, state.Labels) }
				if got, want := slices.Contains(affected, e), has(before) || has(after); got != want {
					t.Errorf("from %v to %v, %s is affected: %t, want %t", before, after, e.input, got, want)
				}
				if got := metawatch.Matcher(e.selector)(after.Labels); got != e.selector.Matches(after.Labels) {
					t.Errorf("the matcher of %s says %t of %q", e.selector, got, after.Labels)
				}
			}
		}
	}

	for _, e := range all {
		index.remove(e)
	}
	if len(index) > 0 {
		t.Errorf("an index with no list still holds %v", index)
	}
}
