package drift_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// FuzzWalk gives the walk a spec, a live one and a managedFields entry that need not fit together.
func FuzzWalk(f *testing.F) {
	const ports = `{"ports":[{"port":53},{"port":53,"protocol":"UDP"}],"tags":["a",1],"cpu":"1000m","empty":{}}`
	const owned = `{"f:spec":{"f:ports":{"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{}},"k:{\"port\":53,\"protocol\":\"UDP\"}":{}},"f:tags":{"v:\"a\"":{},"v:1":{}},"f:cpu":{},"f:empty":{}}}`
	f.Add(ports, ports, owned)
	f.Add(ports, `{"ports":{"port":[]},"tags":[1,"a"],"cpu":1}`, owned)
	f.Add(`{"cpu":"1234567890123456789012e999999999"}`, ports, owned)
	f.Add(`{"ports":[[],null,{"port":{}}]}`, `[]`, `{"f:metadata":{"f:labels":{"f:x":{},".":1}},"f:spec":{"f:ports":{"k:{}":{},"k:null":{},"k:{\"port\":{}}":{}}}}`)
	f.Fuzz(func(t *testing.T, wanted, held, fields string) {
		var want, have, entry any
		if json.Unmarshal([]byte(wanted), &want) != nil || json.Unmarshal([]byte(held), &have) != nil || json.Unmarshal([]byte(fields), &entry) != nil {
			return
		}
		thing := func(spec any, metadata map[string]any) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Thing", "metadata": metadata, "spec": spec}}
		}
		outline := &object.Outline{ID: object.ID{Kind: "Thing"}, Policy: &object.Policy{}, Digest: "digest"}
		desired := outline.With("", thing(want, map[string]any{}))
		live := thing(have, map[string]any{
			"annotations":   map[string]any{object.DigestAnnotation: "digest"},
			"managedFields": []any{map[string]any{"manager": "us", "operation": "Apply", "fieldsV1": entry}},
		})

		checker := drift.Checker{Manager: "us"}
		if verdict, _ := checker.Check(desired, live, checker.Accept(desired, live)); !verdict.Current() {
			t.Errorf("the server's own answer has drifted: %+v", verdict)
		}
		if changes := drift.Diff(live, live.DeepCopy()); len(changes) > 0 {
			t.Errorf("a copy differs: %v", changes)
		}
		drift.Diff(desired.Content, live)
		drift.OwnsAlone(live, "us", object.Path{{Field: "spec"}, {Field: "ports"}, {Field: "port", Item: true, Value: "53"}, {Field: "port"}})
	})
}
