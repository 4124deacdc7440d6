package fields_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

var applied, updated = objecttest.Applied, objecttest.Updated

func managed(t *testing.T, text string, entries ...metav1.ManagedFieldsEntry) *unstructured.Unstructured {
	t.Helper()
	live := objecttest.Parse(t, text)
	live.SetManagedFields(entries)
	return live
}

func TestPredict(t *testing.T) {
	const item, name = "spec items name=a", "spec items name=a name"
	for reason, test := range map[string]struct {
		live, body, want string
		entries          objecttest.Entries
		without          []fields.Trail
		extras           []string
	}{
		"what we alone owned and drop goes": {
			live: `{a: 1, b: 1}`, body: `{a: 2}`, want: `{a: 2}`, entries: objecttest.Entries{applied("op", "spec a", "spec b")},
		},
		"what another shares stays": {
			live: `{a: 1, b: 1}`, body: `{a: 2}`, want: `{a: 2, b: 1}`, extras: []string{"spec.b"},
			entries: objecttest.Entries{applied("op", "spec a", "spec b"), applied("other", "spec b")},
		},
		"a default stays": {
			live: `{a: 1, b: 1}`, body: `{a: 1}`, want: `{a: 1, b: 1}`, extras: []string{"spec.b"}, entries: objecttest.Entries{applied("op", "spec a")},
		},
		"a default goes with the struct around it": {
			live: `{a: 1, probe: {port: 1, scheme: HTTP}}`, body: `{a: 1}`, want: `{a: 1}`, entries: objecttest.Entries{applied("op", "spec a", "spec probe port")},
		},
		"an extra can be left out": {
			live: `{a: 1, b: 1}`, body: `{a: 1}`, want: `{a: 1}`, without: []fields.Trail{fields.TrailTo("spec", "b")},
			entries: objecttest.Entries{applied("op", "spec a"), updated("other", "spec b")},
		},
		"an atomic value is replaced whole": {
			live: `{selector: {a: x, b: x}}`, body: `{selector: {a: x}}`, want: `{selector: {a: x}}`, entries: objecttest.Entries{updated("other", "spec selector")},
		},
		"a strategy that was sent empty keeps its defaults": {
			live: `{strategy: {type: a, surge: 1}}`, body: `{strategy: {type: a}}`, want: `{strategy: {type: a, surge: 1}}`, extras: []string{"spec.strategy.surge"},
			entries: objecttest.Entries{applied("op", "spec strategy")},
		},
		"another's item keeps its place": {
			live: `{items: [{name: b}, {name: a}]}`, body: `{items: [{name: a}, {name: c}]}`, want: `{items: [{name: b}, {name: a}, {name: c}]}`, extras: []string{"spec.items[0]"},
			entries: objecttest.Entries{applied("op", item, name), updated("other", "spec items name=b", "spec items name=b name")},
		},
		"another's item goes before ours that we move past it": {
			live: `{items: [{name: a}, {name: c}, {name: b}]}`, body: `{items: [{name: c}, {name: a}]}`, want: `{items: [{name: c}, {name: b}, {name: a}]}`, extras: []string{"spec.items[1]"},
			entries: objecttest.Entries{applied("op", item, "spec items name=c"), updated("other", "spec items name=b")},
		},
		"a struct that loses its last field goes, although another made it": {
			live: `{a: 1, probe: {port: 1}}`, body: `{a: 1}`, want: `{a: 1}`, entries: objecttest.Entries{applied("op", "spec a", "spec probe port"), updated("other", "spec probe")},
		},
		"our item goes although another has edited it": {
			live: `{a: 1, items: [{name: a, value: x}]}`, body: `{a: 1}`, want: `{a: 1}`,
			entries: objecttest.Entries{applied("op", "spec a", item, name), updated("other", item+" value")},
		},
		"an item that another also wants stays, without our part": {
			live: `{a: 1, items: [{name: a, value: x}]}`, body: `{a: 1}`, want: `{a: 1, items: [{name: a}]}`, extras: []string{"spec.items[0]"},
			entries: objecttest.Entries{applied("op", "spec a", item, name, item+" value"), applied("other", item, name)},
		},
	} {
		t.Run(reason, func(t *testing.T) {
			got := fields.Predict(managed(t, "spec: "+test.live, test.entries...), objecttest.Parse(t, "spec: "+test.body), "op", test.without...)
			objecttest.Equal(t, "spec", got.Object.Object["spec"], objecttest.Parse(t, "spec: "+test.want).Object["spec"])
			var extras []string
			for _, extra := range got.Extras {
				extras = append(extras, extra.Path)
			}
			objecttest.Equal(t, "extras", extras, test.extras)
		})
	}
}

func TestTable(t *testing.T) {
	other := fields.Entry{Manager: "other"}
	for reason, test := range map[string]struct {
		edit func(*fields.Table)
		want []string
	}{
		"Take leaves nothing beneath to others": {
			func(table *fields.Table) { table.Take(fields.TrailTo("b")) },
			[]string{"op: .a", "op: .b", "op: .l[name=x]", "other: .a", "other: .l[name=x].d"},
		},
		"TakeFrom spares what is excepted": {
			func(table *fields.Table) { table.TakeFrom(other, fields.TrailTo("b")) },
			[]string{"op: .a", "op: .l[name=x]", "op: .l[name=x].d", "other: .b.c"},
		},
		"Unshare frees our fields and our items": {
			func(table *fields.Table) { table.Unshare(other) },
			[]string{"op: .a", "op: .l[name=x]", "other: .b.c"},
		},
		"Give adds a manager": {
			func(table *fields.Table) { table.Give("keeper", fields.TrailTo("a")) },
			[]string{"keeper: .a", "op: .l[name=x]", "other: .a", "other: .b.c", "other: .l[name=x].d"},
		},
	} {
		t.Run(reason, func(t *testing.T) {
			table, err := fields.NewTable(managed(t, `{}`, applied("op", "a", "l name=x"), updated("other", "a", "b c", "l name=x d")), "op")
			if err != nil {
				t.Fatal(err)
			}
			test.edit(table)
			entries, err := table.Entries()
			if err != nil {
				t.Fatal(err)
			}
			objecttest.Equal(t, "ownership", objecttest.Ownership(t, entries), test.want)
		})
	}
}

func TestWhoOwnsAField(t *testing.T) {
	status := updated("controller", "status")
	status.Subresource = "status"
	live := managed(t, `{}`, applied("op", "ours", "shared", "atomic"), updated("other", "shared", "theirs"), status)
	type answers struct {
		Owned, OursAlone bool
		Other            string
	}
	for path, want := range map[string]answers{
		"ours": {true, true, ""}, "shared": {true, false, "other"}, "theirs": {true, false, "other"},
		"default": {}, "atomic.part": {}, "status": {},
	} {
		steps, err := jsonpath.Parse(path)
		if err != nil {
			t.Fatal(err)
		}
		trail := fields.TrailTo(strings.Split(path, ".")...)
		objecttest.Equal(t, path, answers{fields.Owned(live, trail), fields.OwnsAlone(live, "op", steps), fields.OtherOwner(live, "op", trail)}, want)
	}
}

func TestItemThatSpellsOutItsKeyIsPairedFirst(t *testing.T) {
	const tcp, udp = `k:{"port":53,"protocol":"TCP"}`, `k:{"port":53,"protocol":"UDP"}`
	items := objecttest.Parse(t, `ports: [{port: 53}, {port: 53, protocol: UDP}, {port: 80}]`).Object["ports"].([]any)
	keys := fields.PairKeys(items, fields.Tree{tcp: nil, udp: nil}.ItemKeys())
	objecttest.Equal(t, "keys", []any{keys[0].Raw, keys[1].Raw, keys[2] == nil}, []any{tcp, udp, true})
}
