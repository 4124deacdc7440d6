package drift_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8sjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// thing returns an object with this spec and, if it is live, the fields that "us" has applied.
func thing(spec, applied any) *unstructured.Unstructured {
	meta := map[string]any{}
	if applied != nil {
		meta["annotations"] = map[string]any{wellknown.DigestAnnotation: "digest"}
		meta["managedFields"] = []any{map[string]any{"manager": "us", "operation": "Apply", "fieldsV1": map[string]any{
			"f:metadata": map[string]any{"f:annotations": map[string]any{"f:" + wellknown.DigestAnnotation: map[string]any{}}}, "f:spec": applied,
		}}}
	}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Thing", "metadata": meta, "spec": spec}}
}

func wanted(spec any) *desired.Object {
	return (&desired.Summary{ID: object.ID{Kind: "Thing"}, Policy: &object.Policy{}, Digest: "digest"}).With("", thing(spec, nil))
}

func parse(t *testing.T, text string) (value any) {
	if err := k8sjson.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

const (
	ports      = `{"ports":[{"port":53},{"port":53,"protocol":"UDP"}]}`
	livePorts  = `{"ports":[{"port":53,"protocol":"TCP"},{"port":53,"protocol":"UDP"}]}`
	ownedPorts = `{"f:ports":{"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{}},"k:{\"port\":53,\"protocol\":\"UDP\"}":{".":{},"f:port":{},"f:protocol":{}}}}`
)

func TestCheck(t *testing.T) {
	for name, test := range map[string]struct{ want, live, owned, drifted string }{
		"a default is no drift":          {`{"a":1}`, `{"a":1,"b":2}`, `{"f:a":{}}`, ""},
		"a field that another took":      {`{"a":1,"b":1}`, `{"a":2,"b":1}`, `{"f:b":{}}`, "spec.a"},
		"a field that was removed":       {`{"a":1,"b":1}`, `{"b":1}`, `{"f:b":{}}`, "spec.a"},
		"a zero that the server dropped": {`{"a":0}`, `{}`, `{"f:a":{}}`, ""},
		"a respelled quantity":           {`{"cpu":"1000m"}`, `{"cpu":"1"}`, `{"f:cpu":{}}`, ""},
		"another quantity":               {`{"cpu":"1000m"}`, `{"cpu":"2"}`, `{"f:cpu":{}}`, "spec.cpu"},
		"a key with a default in it":     {ports, livePorts, ownedPorts, ""},
		"a new order":                    {ports, `{"ports":[{"port":53,"protocol":"UDP"},{"port":53,"protocol":"TCP"}]}`, ownedPorts, "spec.ports"},
		"another's item between ours":    {`{"tags":["a","b"]}`, `{"tags":["a","x","b"]}`, `{"f:tags":{"v:\"a\"":{},"v:\"b\"":{}}}`, ""},
		"an edit inside an atomic list":  {`{"args":["a","b"]}`, `{"args":["a","c"]}`, `{"f:args":{}}`, "spec.args[1]"},
	} {
		t.Run(name, func(t *testing.T) {
			checker := drift.Checker{Manager: "us"}
			paths, _ := drift.Blame(checker.Check(wanted(parse(t, test.want)), thing(parse(t, test.live), parse(t, test.owned)), drift.Baseline{}).Drifts)
			if got := strings.Join(paths, " "); got != test.drifted {
				t.Errorf("drift at %q, want %q", got, test.drifted)
			}
		})
	}
}

// FuzzCheck gives the check a spec, a live one and a managedFields entry that need not fit together.
// Whatever the server's answer was, a later edit of a field of ours must show.
func FuzzCheck(f *testing.F) {
	f.Add(ports, livePorts, ownedPorts)
	f.Add(ports, `{"ports":{"port":[]},"tags":[1,"a"],"cpu":1}`, ownedPorts)
	f.Add(`{"cpu":"1234567890123456789012e999999999"}`, `{"cpu":"1"}`, `{"f:cpu":{}}`)
	f.Add(`{"ports":[[],null,{"port":{}}]}`, `[]`, `{"f:ports":{"k:{}":{},"k:null":{},"k:{\"port\":{}}":{}}}`)
	f.Fuzz(func(t *testing.T, wantText, liveText, ownedText string) {
		for _, text := range []string{wantText, liveText, ownedText} {
			if k8sjson.Unmarshal([]byte(text), new(any)) != nil {
				return
			}
		}
		spec := func(text, marker string) map[string]any {
			return map[string]any{"fuzzed": parse(t, text), "marker": marker}
		}
		owned := map[string]any{"f:fuzzed": parse(t, ownedText), "f:marker": map[string]any{}}
		want, checker := wanted(spec(wantText, "ours")), drift.Checker{Manager: "us"}
		baseline, err := checker.Accept(want, thing(spec(liveText, "ours"), owned), drift.Baseline{})
		if err != nil {
			t.Fatal(err)
		}
		edited := thing(spec(liveText, "theirs"), owned)
		if paths, _ := drift.Blame(checker.Check(want, edited, baseline).Drifts); !slices.Equal(paths, []string{"spec.marker"}) {
			t.Errorf("drift at %q, want only the field that was edited", paths)
		}
		if changes := drift.Diff(thing(spec(liveText, "ours"), owned), edited); len(changes) != 1 {
			t.Errorf("one field was edited, and the changes are %v", changes)
		}
	})
}
