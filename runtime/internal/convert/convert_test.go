package convert

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomText(random *rand.Rand) string {
	var text strings.Builder
	for range random.IntN(4) {
		text.WriteString(pick(random, "name", "f:", " ", ",", `"`, `\`, "/", "<", "&", "\n", "\b", "\x00", "\x7f", "é", "\u2028", "😀", "\xff", "}", `\u`))
	}
	return text.String()
}

func randomFields(random *rand.Rand, depth int) map[string]any {
	fields := map[string]any{}
	for range pick(random, 0, 1, 3, 5, 20/(depth*depth+1)) {
		fields[randomText(random)] = randomValue(random, depth+1)
	}
	return fields
}

func randomValue(random *rand.Rand, depth int) any {
	switch choice := random.IntN(4); {
	case choice == 0 && depth < 4:
		return randomFields(random, depth)
	case choice == 1 && depth < 4:
		return []any{randomValue(random, depth+1), randomValue(random, depth+1)}[:random.IntN(3)]
	case choice == 2:
		return randomText(random)
	}
	return pick[any](random, nil, true, false, int64(0), int64(-7), int64(math.MaxInt64), uint64(math.MaxUint64), 3, 2.0, 0.1, 1e21, 1e-7,
		[]any(nil), map[string]any(nil), []string{"a"}, []byte("a"))
}

func TestRandomContentIsCodedAsByTheLibraries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		content := randomFields(random, 0)
		want, _ := json.Marshal(content)
		if got, err := ToJSON(content); err != nil || string(got) != string(want) {
			t.Fatalf("encoded %s, %v\nwant    %s", got, err, want)
		}
		indented, _ := json.MarshalIndent(content, " ", "\t")
		for _, data := range [][]byte{want, indented} {
			expected, _ := decodeAny(data)
			if got, ok := decodeCommon(string(data)); !ok || !reflect.DeepEqual(got, expected) {
				t.Fatalf("decoded %s\nas   %#v, %t\nwant %#v", data, got, ok, expected)
			}
		}
	}
}

func TestRareAndBrokenJSONIsDecodedAsByApimachinery(t *testing.T) {
	texts := []string{
		`{"a":"\/"}`, `{"a":"\ud83d\ude00"}`, `{"a":"\ud83d"}`, "{\"a\":\"\xff\"}", `{"a":1e999}`, `{"a":[1.0,1E2,-0,-0.0]}`, `{"a":{"b":1},"a":{}}`,
		`null`, `[]`, `{} {}`, `<html>`, `{"a":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}",
	}
	const whole = `{"a":[1,true,"b\n\u00e9"],"c":{}}`
	for length := range len(whole) {
		texts = append(texts, whole[:length])
	}
	for _, text := range texts {
		want, wantErr := decodeAny([]byte(text))
		var got unstructured.Unstructured
		if err := FromJSON([]byte(text), &got); (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got.Object, want) {
			t.Errorf("decoded %s as %#v, %v; want %#v, %v", text, got.Object, err, want, wantErr)
		}
	}
}

func TestACycleIsAnError(t *testing.T) {
	content := map[string]any{}
	content["a"], content["b"] = content, []any{content}
	if _, err := ToJSON(content); err == nil {
		t.Error("it was encoded")
	}
}
