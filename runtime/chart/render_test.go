package chart_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
)

func data(obj *unstructured.Unstructured, key string) string {
	if obj == nil {
		return "(no object)"
	}
	value, _, _ := unstructured.NestedString(obj.Object, "data", key)
	return value
}

func TestTemplatesReachNothingOfTheOperatorsAndGiveOneAnswer(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{{ getHostByName "localhost" }}`:                                                              "",
		`{{ .Files.Get "../chart.go" }}`:                                                               "",
		`{{ $d := dict "c" 3 "a" 1 "b" 2 }}{{ keys $d }}{{ values $d }}`:                               "[a b c][1 2 3]",
		`{{ .Capabilities.KubeVersion }} {{ range until 1 }}{{ $.Capabilities.KubeVersion }}{{ end }}`: "v1.34.0 v1.34.0",
		`{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ hasKey $d.self "self" }}`:                      "true",
		`{{ eq now now }}`: "true",
		`{{ until 2 }}{{ until -2 }} {{ seq 3 }}{{ repeat 2 "a" | nindent 1 }}`: "[0 1][0 -1] 1 2 3\n aa",
	} {
		objects, err := renderOffline(t, files(open), chart.Options{}, "text: '"+text+"'")
		must(t, err)
		equal(t, text, data(objects["text"], "text"), want)
	}
}

func TestAnErrorNamesItsPlaceAndNoValue(t *testing.T) {
	t.Parallel()
	const schema = "-- values.schema.json --\n" + `{"properties": {"login": {"properties": {"key": {"pattern": "^[0-9]+$"}}}}}`
	for name, c := range map[string]struct{ archive, values, want string }{
		"syntax":      {"-- templates/a.yaml --\n\n{{ if }}", "", "app/templates/a.yaml:2"},
		"nil":         {"-- templates/a.yaml --\n{{/* one\ntwo */}}\n\n  {{- .Values.no.such }}", "", "app/templates/a.yaml:4 executing \"app/templates/a.yaml\" at <.Values.no.such>: nil pointer"},
		"in a helper": {"-- templates/_b.tpl --\n\n{{- define \"b\" -}}\n\n{{ .no.such }}{{ end }}\n-- templates/a.yaml --\n{{ include \"b\" .Values }}", "", `at <include "b" .Values>: error calling include: app/templates/_b.tpl:4`},
		"required":    {"-- templates/a.yaml --\n{{ required \"set a host\" .Values.host }}", "", "(app/templates/a.yaml:1): set a host"},
		"fail":        {"-- templates/a.yaml --\n{{ fail (print \"bad key \" .Values.login.key) }}", "login: {key: opensesame}", "bad key (.Values.login.key)"},
		"generated":   {"-- templates/a.yaml --\n{{ fail (print \"bad key \" (randAlpha 8)) }}", "", "bad key (withheld)"},
		"schema":      {schema, "login: {key: opensesame}", "at '/login/key': the value does not match pattern"},
		"remote $ref": {"-- values.schema.json --\n" + `{"$ref": "https://schemas.invalid/values.json"}`, "", "external schema $ref resolution is not supported"},
		"output":      {"-- templates/a.yaml --\n---\nkey: !!int {{ .Values.key }}x", "key: opensesame", "app/templates/a.yaml: in its output, document 1: yaml: cannot decode"},
		"no kind":     {"-- templates/a.yaml --\nkey: {{ .Values.key }}", "key: opensesame", "app/templates/a.yaml: in its output, document 1: it is not an object"},
		"label":       {open, "extra: [{apiVersion: v1, kind: Secret, metadata: {labels: {size: 1}}}]", "metadata.labels[size] is not a string"},
		"tpl":         {open, "text: 'opensesame {{ .no.such }}'", "app/templates/all.yaml:1"},
		"environment": {open, `text: '{{ env "HOME" }}'`, `function "env" not defined`},
		"the trace":   {open, `text: '{{ _traceLeave "" }}'`, "not defined"},
		"kubeVersion": {"-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: '>=2'}", "", "it needs Kubernetes >=2"},

		"tpl of itself":  {open, "text: '{{ tpl .Values.text . }}'", "the limit of 100 levels"},
		"endless loop":   {open, "text: '{{ range 100000000000 }}{{ if false }}" + strings.Repeat("-", 1<<18) + "{{ end }}{{ end }}'", "at <range>: the templates handle more"},
		"long list":      {open, "text: '{{ until 100000000000 }}'", "the limit of 96 MiB"},
		"long text":      {open, `text: '{{ repeat 100000000000 "a" }}'`, "the limit of 96 MiB"},
		"doubling":       {open, `text: '{{ $a := "a" }}{{ range 60 }}{{ $a = print $a $a }}{{ end }}'`, "the limit of 16 MiB"},
		"long password":  {open, "text: '{{ randAlpha 100000000000 }}'", "the limit of 65536"},
		"many passwords": {open, "text: '{{ range 20 }}{{ $_ := randBytes 60000 }}{{ end }}'", "the limit of 900 KiB"},
		"large output":   {"-- templates/a.yaml --\n{{ repeat 34000000 \"a\" }}", "", "the limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			objects, err := renderOffline(t, files(c.archive), chart.Options{}, c.values)
			if err == nil || len(objects) > 0 || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "opensesame") || strings.Contains(err.Error(), "_trace") {
				t.Errorf("got %d objects and the error %v, want %q", len(objects), err, c.want)
			}
		})
	}
}

const umbrella = `
-- Chart.yaml --
apiVersion: v2
name: app
version: 1.0.0
dependencies:
  - {name: store, version: 1.0.0, alias: left, condition: left.enabled}
  - {name: store, version: 1.0.0, alias: right, condition: right.enabled}
-- values.yaml --
{left: {enabled: true}, right: {enabled: false, size: large}}
-- .helmignore --
draft.yaml
-- templates/draft.yaml --
{{ fail "it is ignored" }}
-- templates/NOTES.txt --
Thank you: {
-- charts/store/Chart.yaml --
{apiVersion: v2, name: store, version: 1.0.0}
-- charts/store/values.yaml --
size: small
-- charts/store/templates/store.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}, name: {{ .Chart.Name }}}
data: {size: {{ .Values.size }}, key: "{{ randAlpha 20 }}"}
`

func packed(t *testing.T, fsys fs.FS) fstest.MapFS {
	t.Helper()
	inFolder := fstest.MapFS{}
	for name, file := range fsys.(fstest.MapFS) {
		inFolder["app/"+name] = file
	}
	var archive bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	must(t, err)
	tarrer := tar.NewWriter(zipper)
	must(t, tarrer.AddFS(inFolder))
	must(t, tarrer.Close())
	must(t, zipper.Close())
	return fstest.MapFS{"app-1.0.0.tgz": {Data: archive.Bytes()}}
}

func TestSubchartsFollowTheirConditionsInEachFormOfAChart(t *testing.T) {
	t.Parallel()
	plain, windows, embedded := files(umbrella), fstest.MapFS{}, fstest.MapFS{}
	for name, file := range plain {
		windows[name] = &fstest.MapFile{Data: []byte("\uFEFF" + strings.ReplaceAll(string(file.Data), "\n", "\r\n"))}
		embedded["charts/app/"+name] = file
	}
	delete(plain, "templates/draft.yaml") // Helm leaves it out when it packs.
	for name, fsys := range map[string]fs.FS{"saved on Windows": windows, "embedded": embedded, "packed": packed(t, plain)} {
		c := load(t, fsys, chart.Options{})
		for _, right := range []bool{false, true, false} {
			owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "blog"}}
			objects, err := c.Render(t.Context(), owner, map[string]any{"right": map[string]any{"enabled": right}})
			must(t, err)
			got, keys := map[string]string{}, map[string]bool{}
			for _, obj := range objects {
				if obj := obj.(*unstructured.Unstructured); obj.GetKind() == "ConfigMap" {
					got[obj.GetName()], keys[data(obj, "key")] = data(obj, "size"), true
				}
			}
			want := map[string]string{"left": "small"}
			if right {
				want["right"] = "large"
			}
			equal(t, name, got, want)
			equal(t, "different keys", len(keys), len(want))
		}
	}
}

func TestNewRefusesWhatIsNoChartToInstall(t *testing.T) {
	t.Parallel()
	huge := files("")
	huge["large.txt"] = &fstest.MapFile{Data: make([]byte, 65<<20)}
	for _, c := range []struct {
		fsys fs.FS
		want string
	}{
		{fstest.MapFS{"README.md": {}}, "found no Chart.yaml"},
		{files("-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, type: library}"), "is a library chart"},
		{files("-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: store}]}"), "depends on store, which is not in charts/"},
		{files("-- crds/broken.yaml --\nkind: ["), "app/crds/broken.yaml"},
		{huge, "67108864"},
		{packed(t, huge), "67108864"},
	} {
		if _, err := chart.New(nil, c.fsys, chart.Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestRenderRefusesAnOwnerOrValuesThatItCannotServe(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		owner  metav1.ObjectMeta
		values any
	}{
		"needs a namespace":           {metav1.ObjectMeta{Name: "blog"}, nil},
		"at most 53 characters":       {metav1.ObjectMeta{Namespace: "shop", Name: strings.Repeat("a", 54)}, nil},
		"needs the context of a pass": {metav1.ObjectMeta{Namespace: "shop", Name: "blog", ResourceVersion: "1"}, nil},
		"are not an object":           {metav1.ObjectMeta{Namespace: "shop", Name: "blog"}, "size: 1"},
		"the limit of 4 MiB":          {metav1.ObjectMeta{Namespace: "shop", Name: "blog"}, map[string]string{"a": strings.Repeat("a", 5<<20)}},
	} {
		if _, err := load(t, files(open), chart.Options{}).Render(t.Context(), &corev1.ConfigMap{ObjectMeta: c.owner}, c.values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOnlyThisPackageLinksHelm(t *testing.T) {
	t.Parallel()
	const format = `{{.ImportPath}} {{.Deps}}`
	list := exec.CommandContext(t.Context(), "go", "list", "-f", format, "./runtime/...", "./generator/...", "./generated/...", "./templates/...", "./examples/website/...")
	list.Dir = "../.."
	output, err := list.Output()
	must(t, err)
	for line := range strings.Lines(string(output)) {
		pkg, dependencies, _ := strings.Cut(line, " ")
		links := strings.Contains(dependencies, "helm.sh/") || strings.Contains(dependencies, "/sprig/")
		if strings.HasSuffix(pkg, "/runtime/chart") {
			equal(t, "it has its own time zones", strings.Contains(dependencies, "time/tzdata"), true)
		}
		if !strings.Contains(pkg, "/runtime/chart/") {
			equal(t, pkg+" links Helm", links, strings.HasSuffix(pkg, "/runtime/chart"))
		}
	}
}

func TestTextAtTheEndOfADocumentEndsAsInHelm(t *testing.T) {
	t.Parallel()
	const start = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: text}\ndata:\n  text: "
	for end, want := range map[string]string{"|+\n    a": "a\n\n", "|\n    a": "a\n", "|\n    a {{- `` -}}": "a\n"} {
		objects, err := renderOffline(t, files("-- templates/a.yaml --\n"+start+end), chart.Options{}, "")
		must(t, err)
		equal(t, end, data(objects["text"], "text"), want)
	}
}
