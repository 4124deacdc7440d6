package config_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

type object = map[string]any

func compileSchema(t *testing.T) (root, resource, untyped, controller *jsonschema.Schema) {
	t.Helper()
	root, err := jsonschema.NewCompiler().Compile("../../../docs/codegen.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	entryOf := func(list string) *jsonschema.Schema { return root.Properties[list].Items.(*jsonschema.Schema) }
	resources := entryOf("resources").OneOf
	return root, resources[0].Ref, resources[1].Ref, entryOf("controllers").Ref
}

func crdOptionsOf(resource *jsonschema.Schema) *jsonschema.Schema {
	return resource.Properties["crds"].OneOf[1].Ref
}

func TestSchemaHasTheParsersKeys(t *testing.T) {
	root, resource, untyped, controller := compileSchema(t)
	for content, schema := range map[string]*jsonschema.Schema{
		"{resources: [{package: ./api}], zzzzzzzz: 1}":           root,
		"{resources: [{package: ./api, zzzzzzzz: 1}]}":           resource,
		"{resources: [{kind: A.v1.b, plural: as, zzzzzzzz: 1}]}": untyped,
		"{operator: a, controllers: [{for: Pod, zzzzzzzz: 1}]}":  controller,
		"{resources: [{package: ./api, crds: {zzzzzzzz: 1}}]}":   crdOptionsOf(resource),
	} {
		keys := strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", ")
		if _, fault := read(t, content, ""); !strings.HasSuffix(fault, "choose from "+keys) {
			t.Errorf("the schema has the keys %s, but the parser says: %s", keys, fault)
		}
	}
}

// Each key is left out, and tried with each value, in an otherwise good config.
func TestSchemaAndParserAcceptTheSameConfigs(t *testing.T) {
	root, resource, untyped, controller := compileSchema(t)
	values := []any{
		-1, 80, "80", "web-system/webhook", "web/1hook", "Web/hook", "web/",
		nil, true, false, 0, 1.5, "", "true", "yes", "Secret", "secret", "webv1", "1v", "web-v1", "a b", "a\nb", "Zoë",
		".", "..", "./api/v1", "../api", `.\api`, "./...", "/abs", "-flag", "k8s.io/api/core/v1", "k8s.io/api/", "k8s.io//api",
		"k8s.io/api@v1", "./api@v1", "k8s.io/api/...", "k8s.io/api.", "https://k8s.io/api", "gopkg.in/my_api.v1",
		[]any{}, []any{"Pod"}, []any{"Pod", "job"}, []any{"Pod", 1}, []any{"a-b"}, []any{nil}, []any{[]any{"Pod"}},
		"a.b", "a..b", "a-", "Deployment.apps", "Deployment.", "apps/Deployment", strings.Repeat("a", 128), strings.Repeat("a", 129),
		"docs/api.md", "charts/web/", "Pod/status", "Pod/log", "Pod/", "A.v1.b.c", "A.v1p1beta1.b-c", "a.v1.b", "A.b.c", "A.v1", "A.v1.B", "Cluster", "Namespaced",
		[]any{object{"for": "Pod"}}, object{"for": "Pod"},
		object{}, object{"package": "./api"}, []any{object{}}, []any{object{"package": "./api"}},
	}
	documents := slices.Clone(values)
	variants := func(good object, schema *jsonschema.Schema, wrap func(object) object) {
		for _, key := range append(slices.Collect(maps.Keys(schema.Properties)), "unknown") {
			without := maps.Clone(good)
			delete(without, key)
			documents = append(documents, wrap(without))
			for _, value := range values {
				with := maps.Clone(good)
				with[key] = value
				documents = append(documents, wrap(with))
			}
		}
	}
	entry := object{"package": "./api"}
	variants(object{"resources": []any{entry}}, root, func(o object) object { return o })
	variants(entry, resource, func(o object) object { return object{"resources": []any{o}} })
	variants(object{"kind": "A.v1.b", "plural": "as"}, untyped, func(o object) object { return object{"resources": []any{o}} })
	variants(object{}, crdOptionsOf(resource), func(o object) object {
		return object{"resources": []any{object{"package": "./api", "crds": o}}}
	})
	variants(object{"operator": "a", "controllers": []any{object{"for": "Pod"}}}, root, func(o object) object { return o })
	variants(object{"for": "Pod"}, controller, func(o object) object { return object{"operator": "a", "controllers": []any{o}} })

	for _, document := range documents {
		content, err := json.Marshal(document)
		if err != nil {
			t.Fatal(err)
		}
		_, fault := read(t, string(content), "")
		// A schema cannot know which files exist.
		parserAccepts := fault == "" || strings.Contains(fault, ": header: ")
		if err := root.Validate(document); parserAccepts != (err == nil) {
			t.Errorf("%s\nparser: %q\nschema: %v", content, fault, err)
		}
	}
}
