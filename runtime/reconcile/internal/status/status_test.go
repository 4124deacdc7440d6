package status_test

import (
	"encoding/json"
	"flag"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile/internal/status"
)

func decode(t *testing.T, text string) any {
	t.Helper()
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestMerge(t *testing.T) {
	const (
		a    = `{"type":"A","status":"True"}`
		notA = `{"type":"A","status":"False"}`
		b    = `{"type":"B","status":"True"}`
		notB = `{"type":"B","status":"False"}`
	)
	for _, tc := range []struct{ name, before, after, current, want string }{
		{"different keys", `{}`, `{"x":1}`, `{"y":2}`, `{"x":1,"y":2}`},
		{"no status before", `null`, `{"x":1}`, `{"y":2}`, `{"x":1,"y":2}`},
		{"we win a clash", `{"x":0}`, `{"x":1}`, `{"x":2}`, `{"x":1}`},
		{"both remove", `{"x":1,"y":1}`, `{"y":1}`, `{"x":1}`, `{}`},
		{"our last key goes from a map that they added to", `{"m":{"x":1}}`, `{}`, `{"m":{"x":1,"y":2}}`, `{"m":{"y":2}}`},
		{"a plain list is one value", `{"l":[1]}`, `{"l":[1,2]}`, `{"l":[1,3]}`, `{"l":[1,2]}`},
		{"a list with types but no statuses is one value", `[]`, `[{"type":"A"}]`, `[{"type":"B"}]`, `[{"type":"A"}]`},
		{"both add a condition", `null`, `[` + a + `]`, `[` + b + `]`, `[` + b + `,` + a + `]`},
		{"both change a condition", `[` + a + `,` + b + `]`, `[` + notA + `,` + b + `]`, `[` + a + `,` + notB + `]`, `[` + notA + `,` + notB + `]`},
		{"we remove our only condition", `[` + a + `]`, `null`, `[` + a + `,` + b + `]`, `[` + b + `]`},
		{"they remove a condition", `[` + a + `,` + b + `]`, `[` + notA + `,` + b + `]`, `[` + a + `]`, `[` + notA + `]`},
		{"each removes the other's last", `{"c":[` + a + `,` + b + `]}`, `{"c":[` + b + `]}`, `{"c":[` + a + `]}`, `{"c":[]}`},
		{"a condition is taken whole", `[` + a + `]`, `[` + notA + `]`, `[{"type":"A","status":"True","reason":"Theirs"}]`, `[` + notA + `]`},
	} {
		got := status.Merge(decode(t, tc.before), decode(t, tc.after), decode(t, tc.current))
		if diff := cmp.Diff(decode(t, tc.want), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.name, diff)
		}
	}
}

func TestMergeKeepsEachSidesEditsOfDifferentConditions(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			t.Fatal(err)
		}
	}
	state := rapid.SampledFrom([]string{"", "True", "False"})
	rapid.Check(t, func(t *rapid.T) {
		var before, after, current, want []any
		for _, name := range []string{"A", "B", "C", "D"} {
			was, edited, ours := state.Draw(t, "was"), state.Draw(t, "edited"), rapid.Bool().Draw(t, "ours")
			add := func(list *[]any, state string) {
				if state != "" {
					*list = append(*list, map[string]any{"type": name, "status": state})
				}
			}
			editor, other := &after, &current
			if !ours {
				editor, other = other, editor
			}
			add(&before, was)
			add(other, was)
			add(editor, edited)
			add(&want, edited)
		}
		got, _ := status.Merge(before, after, current).([]any)
		byType := cmpopts.SortSlices(func(a, b any) bool { return a.(map[string]any)["type"].(string) < b.(map[string]any)["type"].(string) })
		if diff := cmp.Diff(want, got, byType, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	})
}

func TestPatchRepeatsWhatStaysAndNullsWhatGoes(t *testing.T) {
	got := status.Patch(decode(t, `{"zero":0,"gone":1,"m":{"gone":1,"kept":1}}`), decode(t, `{"zero":0,"m":{"kept":1}}`))
	if diff := cmp.Diff(decode(t, `{"zero":0,"gone":null,"m":{"gone":null,"kept":1}}`), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStatusIsFoundByItsJSONName(t *testing.T) {
	type renamed struct {
		corev1.Secret
		Observed *int64 `json:"status,omitempty"`
	}
	type inlined struct{ corev1.Namespace }
	for name, tc := range map[string]struct {
		obj  runtime.Object
		want any
	}{
		"none":    {&corev1.Secret{}, nil},
		"unset":   {&renamed{}, nil},
		"renamed": {&renamed{Observed: new(int64(1<<62 + 1))}, int64(1<<62 + 1)},
		"inlined": {&inlined{corev1.Namespace{Status: corev1.NamespaceStatus{Phase: "Active"}}}, map[string]any{"phase": "Active"}},
	} {
		if got, err := status.Of(tc.obj); err != nil || !cmp.Equal(tc.want, got) {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, tc.want)
		}
	}
}
