package vary

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

func schemaOf(t *testing.T, spec string) *Schema {
	schema := &Schema{}
	if err := yaml.UnmarshalStrict([]byte("{type: object, properties: {spec: "+spec+"}}"), schema); err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestEachFieldIsTriedAbsentEmptyAndAtItsBounds(t *testing.T) {
	for _, test := range []struct {
		schema string
		want   []string
	}{
		{"{type: boolean}", []string{"null", "true", "false"}},
		{"{type: string, enum: [x, z]}", []string{"null", `"x"`, `"z"`}},
		{"{type: string, maxLength: 3}", []string{"null", `""`, `"a"`, `"b"`, `"aaa"`}},
		{"{type: integer, minimum: 3, maximum: 9, exclusiveMaximum: true}", []string{"null", "3", "0", "4", "8"}},
		{"{type: array, maxItems: 2, items: {type: integer}}", []string{"null", "[]", "[1]", "[1,1]", "[1,2]"}},
		{"{type: object, required: [a], properties: {a: {type: boolean}, b: {type: boolean}}}", []string{"null", `{"a":true}`}},
	} {
		var got []string
		for _, value := range Fields(schemaOf(t, test.schema), "spec", nil, rand.New(rand.NewPCG(1, 0)))[0].Values() {
			encoded, _ := json.Marshal(value.JSON)
			got = append(got, string(encoded))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s gives %v, want %v", test.schema, got, test.want)
		}
	}
}

func TestDeepFieldBringsWhatItsParentsRequire(t *testing.T) {
	schema := schemaOf(t, `{type: object, properties: {image: {type: string}, ports: {type: array, items:
		{type: object, required: [port], properties: {port: {type: integer}, name: {type: string}}}}}}`)
	sample := map[string]any{"spec": map[string]any{"image": "web"}}
	fields := Fields(schema, "spec", sample, rand.New(rand.NewPCG(1, 0)))
	if fields[1].Name != "spec.image" {
		t.Errorf("%s comes before the sample's own field", fields[1].Name)
	}
	name := fields[slices.IndexFunc(fields, func(f Field) bool { return f.Name == "spec.ports[*].name" })]
	got, _ := json.Marshal([]any{name.With(sample, "http"), sample})
	if want := `[{"spec":{"image":"web","ports":[{"name":"http","port":1}]}},{"spec":{"image":"web"}}]`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFreeFormValuesAreThoseOfTheSample(t *testing.T) {
	sample := map[string]any{"spec": map[string]any{"image": map[string]any{"tag": "1.2"}}}
	fields := Fields(schemaOf(t, "{type: object, x-kubernetes-preserve-unknown-fields: true}"), "spec", sample, rand.New(rand.NewPCG(1, 0)))
	tag := fields[len(fields)-1]
	if want := []Value{{}, {JSON: "1.2"}, {JSON: "1.3"}}; tag.Name != "spec.image.tag" || !tag.FreeForm || !slices.Equal(tag.Values(), want) {
		t.Errorf("got %+v with the values %v", tag, tag.Values())
	}
}

func TestStringsMatchTheirPatternAndReachTheirLength(t *testing.T) {
	for pattern, longest := range map[string]int{
		`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`: 63, `^v\d+\.\d+\.\d+$`: 63, `^(tcp|udp)://[^/]{1,4}$`: 10, `^\S+$`: 63, `^[_.]$`: 1,
	} {
		for n := range 3 {
			short, long := matching(pattern, 1, n), matching(pattern, 63, n)
			if re := regexp.MustCompile(pattern); !re.MatchString(short) || !re.MatchString(long) || len(long) != longest {
				t.Errorf("%s gives %q and %q", pattern, short, long)
			}
		}
	}
}

func TestOnlyAServerJudgesAFieldThatARuleMayRead(t *testing.T) {
	schema := schemaOf(t, `{type: object, x-kubernetes-validations: [{rule: "self.min <= 9"}], properties: {
		min: {type: integer}, free: {type: integer}, own: {type: string, x-kubernetes-validations: [{rule: "self != ''"}]}}}`)
	admitter, err := NewAdmitter(schema)
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range Fields(schema, "spec", nil, rand.New(rand.NewPCG(1, 0))) {
		if got := admitter.NeedsServer(field); got == (field.Name == "spec.free") {
			t.Errorf("%s needs a server: %t", field.Name, got)
		}
	}
}
