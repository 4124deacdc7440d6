package apply_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

func TestManifestsDecodeAlikeHoweverTheyAreSaved(t *testing.T) {
	const (
		first      = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    café\n    ---\n"
		second     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n"
		clean      = first + "---\n" + second
		firstJSON  = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"text":"café\n---\n"}}`
		secondJSON = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}`
	)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	want := decode(t, clean)
	equal(t, "objects", len(want), 2)
	for name, text := range map[string]string{
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(clean, "\n", "\r"),
		"a BOM":              "\ufeff" + clean,
		"a BOM in each part": "\ufeff" + first + "---\n\ufeff" + second,
		"UTF-16":             utf16,
		"no last line end":   strings.TrimSpace(clean),
		"empty documents":    "---\n---\n# Source: empty.yaml\n---\n" + first + "--- # next\n\n---\nnull\n---\n" + second + "---\n",
		"document ends":      first + "...\n---\n" + second + "...\n",
		"a List":             "apiVersion: v1\nkind: List\nitems:\n- " + firstJSON + "\n- " + secondJSON,
		"a typed list":       `{"apiVersion":"v1","kind":"ConfigMapList","items":[` + firstJSON + `,{"metadata":{"name":"b"}}]}`,
		"a JSON stream":      firstJSON + "\n" + secondJSON,
		"a JSON array":       "[" + firstJSON + ",\n\t" + secondJSON + "]",
		"JSON, then YAML":    "\ufeff" + firstJSON + "\n---\n" + second,
	} {
		t.Run(name, func(t *testing.T) { equal(t, "objects", decode(t, text), want) })
	}
	equal(t, "objects in nothing", decode(t, "\n# nothing\n"), nil)
}

func TestBrokenDocumentIsNamedAndNothingIsReturned(t *testing.T) {
	const good, value = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n", "hunter2"
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	annotated := func(annotations string) string {
		return "apiVersion: batch/v1\nkind: Job\nmetadata: {name: j, annotations: {" + annotations + "}}\n"
	}
	for broken, want := range map[string]string{
		"kind: [":                        "line",
		"metadata:\n\tname: a":           "a tab",
		"kind:\u00a0Pod\nmetadata: {}":   "no-break space",
		"metadata: {name: a}":            "apiVersion and kind must be set",
		"just " + value:                  "not a Kubernetes object",
		"{apiVersion: v1, kind: Secret}": "metadata.name must be set",
		good + good:                      `"apiVersion" already defined`,
		good + "...\n" + good:            "document",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}}\n{apiVersion: v1, kind: Pod, metadata: {name: b}}": "document",
		`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","name":"b"}}`:                                "name",
		`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}} {"kind":`:                                  "",
		"{apiVersion: v1, kind: List, items: [{kind: Pod}]}":                                                 "item 1",

		secret + "stringData: {pin: 1234}":                  "stringData.pin must be a string: quote it",
		secret + "stringData: {k: *" + value + "}":          "anchor",
		secret + "stringData: {k: !!int " + value + "}":     "cannot decode",
		secret + "stringData: {k: {{" + value + ": x}: y}}": "key",

		annotated("argocd.argoproj.io/hook: PreSnyc"):          `Job j: annotation argocd.argoproj.io/hook: unknown phase "PreSnyc"`,
		annotated("argocd.argoproj.io/sync-wave: first"):       `the wave "first" is not a whole number`,
		annotated("argocd.argoproj.io/sync-wave: 1"):           "must be a string: quote it",
		annotated("helm.sh/hook-delete-policy: hook-finished"): "unknown delete policy",
	} {
		objects, err := apply.Decode(strings.NewReader(good + "---\n" + broken + "\n---\n" + good))
		mentions(t, err, "document 2: ", want)
		equal(t, "objects beside "+broken, objects, nil)
		if strings.Contains(err.Error(), value) {
			t.Errorf("a value is in %q", err)
		}
	}
	_, err := apply.Decode(strings.NewReader("kind: [\n---\n" + good + "---\nkind: Pod"))
	mentions(t, err, "document 1: ", "document 3: ")
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestUnreadableOrOversizedInputIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for _, level := range "123456789" {
		bomb += "a" + string(level) + ": &a" + string(level) + " [" + strings.Repeat("*a"+string(level-1)+", ", 9) + "]\n"
	}
	for want, input := range map[string]io.Reader{
		"limit of 32 MiB": endless{}, "counting what aliases repeat": strings.NewReader(bomb), "disk failed": iotest.ErrReader(errors.New("disk failed")),
	} {
		_, err := apply.Decode(input)
		mentions(t, err, want)
	}
}

func TestOtherToolsAnnotationsBecomePolicy(t *testing.T) {
	type policy = map[string]string
	for annotations, want := range map[string]policy{
		`argocd.argoproj.io/hook: presync, argocd.argoproj.io/sync-wave: "-2"`:         {"hook": "PreSync", "wave": "-2"},
		`argocd.argoproj.io/hook: "PostDelete,Sync"`:                                   {"hook": "Sync,PostDelete"},
		`helm.sh/hook: "post-upgrade, pre-install,post-install"`:                       {"hook": "PostSync,PreInstall", "hook-style": "helm"},
		`argocd.argoproj.io/hook: "Skip,PreSync"`:                                      {"hook": "Skip"},
		`argocd.argoproj.io/hook-delete-policy: "HookFailed, HookSucceeded"`:           {"hook-delete": "HookFailed, HookSucceeded"},
		`argocd.argoproj.io/sync-options: "Validate=false,Prune=false"`:                {"keep": "true"},
		`argocd.argoproj.io/sync-options: Replace=true`:                                {},
		`helm.sh/hook: "post-install,post-upgrade,test", helm.sh/hook-weight: "5"`:     {"hook": "PostSync,Test", "hook-style": "helm", "wave": "5"},
		`helm.sh/hook: Pre-Install`:                                                    {"hook": "PreInstall", "hook-style": "helm", "hook-key": "install"},
		`helm.sh/hook: pre-delete`:                                                     {"hook": "PreDelete", "hook-style": "helm"},
		`helm.sh/hook: crd-install`:                                                    {},
		`helm.sh/hook-weight: "5"`:                                                     {},
		`helm.sh/hook-delete-policy: hook-succeeded`:                                   {"hook-delete": "hooksucceeded"},
		`helm.sh/resource-policy: " Keep"`:                                             {"keep": "true"},
		`helm.sh/hook: pre-install, argocd.argoproj.io/hook: PostSync`:                 {"hook": "PostSync"},
		`reconciler-gen.dev/wave: "1", argocd.argoproj.io/sync-wave: "2", unset: null`: {"wave": "1"},
	} {
		obj := decode(t, "{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {"+annotations+"}}}")[0]
		got := policy{}
		for key, value := range obj.GetAnnotations() {
			if name, ours := strings.CutPrefix(key, "reconciler-gen.dev/"); ours && name != "explicit" {
				got[name] = value
			}
		}
		equal(t, annotations, got, want)
	}
}

func TestAliasesAndMergesDecode(t *testing.T) {
	got := decode(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: &l {k: v, l: w}}\ndata: {<<: *l, l: x}\n")
	equal(t, "the object", got, decode(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {k: v, l: w}}\ndata: {k: v, l: x}\n"))
}

func TestDecodingTenTimesAsMuchTakesTenTimesTheMemory(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n"
	for name, test := range map[string]struct{ head, part string }{
		"documents": {"", head + "  k%d: v\n---\n"},
		"keys":      {head, "  k%d: v\n"},
		"lines":     {head + "  k: |\n", "    line %d\n"},
		"items":     {"apiVersion: v1\nkind: ConfigMapList\nitems:\n", "- metadata: {name: a%d}\n"},
	} {
		allocated := func(parts int) float64 {
			manifests := []byte(test.head)
			for i := range parts {
				manifests = fmt.Appendf(manifests, test.part, i)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			decode(t, string(manifests))
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		if growth := allocated(5000) / allocated(500); growth > 15 {
			t.Errorf("%s: memory grew %.0f times", name, growth)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("apiVersion: v1\nkind: Secret\nmetadata: {name: a, labels: &l {k: v}}\nstringData: {<<: *l}\n---\nnull\n")
	f.Add(`{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"generateName":"a-"},"spec":{"containers":[{"env":[{"name":"A"}]}]}}]}`)
	f.Add(`{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {helm.sh/hook: "pre-install,test", helm.sh/hook-weight: "1", reconciler-gen.dev/ignore: "spec.a[k=v].b"}}}`)
	f.Fuzz(func(t *testing.T, manifests string) {
		objects, err := apply.Decode(strings.NewReader(manifests))
		if err != nil && objects != nil {
			t.Errorf("%d objects came with the error %v", len(objects), err)
		}
		for _, obj := range objects {
			if obj.GetObjectKind().GroupVersionKind().Kind == "" || obj.GetName()+obj.GetGenerateName() == "" {
				t.Errorf("an object has no kind or no name: %v", obj)
			}
		}
	})
}

func TestLastLineWithoutALineEndIsReadAtAnyLength(t *testing.T) {
	const first, head, tail = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {k: ", "}}"
	for _, length := range []int{4095, 4096, 4097, 8192, 65536} {
		text := first + head + strings.Repeat("x", length-len(head+tail)) + tail
		for _, input := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text)), iotest.DataErrReader(strings.NewReader(text))} {
			objects, err := apply.Decode(input)
			must(t, err)
			equal(t, fmt.Sprint("objects with a last line of ", length), objects, decode(t, text+"\n"))
		}
	}
}
