package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzMarkers reads a package of one file. Its imports are marked as missing, so that no go command runs.
func FuzzMarkers(f *testing.F) {
	const kind = `
type Thing struct {
	metav1.TypeMeta
	metav1.ObjectMeta
}
type ThingList struct{ metav1.ListMeta }
`
	f.Add("// +groupName=example.com", "// +genclient\n// +genclient:onlyVerbs=get,list\n\n// Thing is one.", kind)
	f.Add("", "// +genclient:method=Get,verb=get,subresource=scale", kind+`const GroupName = "a.b"`)
	f.Add("/* +groupName */", "", "type (\nThing = Other[int]\nOther[T any] struct{ Thing }\nThingList Thing\n)\nvar GroupVersion = GroupVersion{Group: `a`}")
	f.Fuzz(func(t *testing.T, above, markers, declarations string) {
		if strings.Contains(above+markers+declarations, "import") {
			return
		}
		file := filepath.Join(t.TempDir(), "types.go")
		source := above + "\npackage v1\nimport metav1 \"" + metaPath + "\"\n" + markers + "\n" + declarations
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		loader := New("")
		loader.loaded[metaPath] = &Package{Path: metaPath, Err: os.ErrNotExist}
		pkg := &Package{Path: "example.com/api/v1", Name: "v1", loader: loader, GoFiles: []string{file}}

		if name, _ := pkg.DefaultName(); name != Squash(name) {
			t.Errorf("the default name is %q", name)
		}
		kinds, _ := pkg.Kinds(t.Context())
		for _, kind := range kinds {
			if name, err := pkg.Kind(t.Context(), kind.Name); name != kind.Name || err != nil {
				t.Errorf("%s is a kind, but asking for it gives %q, %v", kind.Name, name, err)
			}
		}
	})
}
