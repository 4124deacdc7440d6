package jsonpath_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/jsonpath"
)

func TestPatternMatchesEachItemAndNamesIt(t *testing.T) {
	content := map[string]any{"containers": []any{
		map[string]any{"name": "app", "env": []any{map[string]any{"name": "A", "value": "1"}, map[string]any{"name": "B"}}},
		map[string]any{"name": "bare"},
		"stray",
		map[string]any{"name": "proxy", "env": []any{map[string]any{"name": "A", "value": "2"}}},
	}}
	var got []string
	for path, value := range jsonpath.Pattern("containers[*].env[*].value").Matches(content) {
		got = append(got, fmt.Sprint(path, " ", value, " ", path.Get(content)))
	}
	want := []string{"containers[name=app].env[name=A].value 1 1", "containers[name=proxy].env[name=A].value 2 2"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzPath(f *testing.F) {
	for _, text := range []string{"spec.replicas", "spec.containers[name=app].image", "data[app.conf]", ".a", "[a]", "a[b=c][d=e].f", "a[0]", ""} {
		f.Add(text)
	}
	content := func() map[string]any {
		return map[string]any{"data": "text", "spec": map[string]any{"containers": []any{map[string]any{"name": "app"}, "stray", nil}}}
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := jsonpath.Parse(text)
		if err != nil {
			return
		}
		from, to := content(), content()
		path.Set(from, "new")
		path.Copy(from, to)
		if got, want := path.Get(to), path.Get(from); want == "new" && got != want {
			t.Errorf("%q: copied %v, and got %v", text, want, got)
		}
		if path.Remove(to); path.Get(to) != nil {
			t.Errorf("%q is still there after it was removed", text)
		}
	})
}
