package object_test

import (
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

func FuzzPath(f *testing.F) {
	for _, text := range []string{"spec.replicas", "spec.containers[name=app].image", "data[app.conf]", ".a", "[a]", "a[b=c][d=e].f", "a[0]", ""} {
		f.Add(text)
	}
	content := func() map[string]any {
		return map[string]any{"data": "text", "spec": map[string]any{"containers": []any{map[string]any{"name": "app"}, "stray", nil}}}
	}
	f.Fuzz(func(t *testing.T, text string) {
		path, err := object.ParsePath(text)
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
