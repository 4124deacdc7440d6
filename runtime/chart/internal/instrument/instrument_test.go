package instrument_test

import (
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/instrument"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/limit"
)

var (
	rewriter = instrument.Rewriter{Generators: []string{"random"}}
	scope    = map[string]any{"list": []any{"a", "b", "c"}, "map": map[string]any{"x": 1, "y": nil}, "null": nil}
)

// execute returns the output of text, and the places at which it calls random.
func execute(t *testing.T, text string, rewritten bool) (output string, places []string) {
	t.Helper()
	trace, root := rewriter.NewTrace(limit.NewBudget(t.Context())), template.New("file")
	root.Funcs(trace.Funcs()).Funcs(template.FuncMap{
		"random": func(call string) (string, error) {
			place, err := trace.Place(call)
			places = append(places, place.Name)
			return "", err
		},
		"include": func(name string, data any) (string, error) {
			var out strings.Builder
			err := root.ExecuteTemplate(&out, name, data)
			return out.String(), err
		},
	})
	var err error
	if rewritten {
		text, err = rewriter.File("file", text)
	}
	if err == nil {
		_, err = root.Parse(text)
	}
	var out strings.Builder
	if err == nil {
		err = root.Execute(&out, scope)
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return out.String(), places
}

func TestARewrittenTemplateGivesTheSameOutput(t *testing.T) {
	for _, text := range []string{
		"{ {{- 1 -}} }", "{ {{- /* c */ -}} {", "a{ {{- if true }}{ {{- end }}", "{{-3}} {{ 'a' }} {{ 1e3 }} {{ `a\n\"b` }}",
		"{{ range $i, $v := .list }}{{ if eq $i 0 }}{{ continue }}{{ else if eq $i 2 }}{{ break }}{{ end }}{{ $v }}{{ end }}",
		"{{ range .null }}some{{ else }}none{{ end }}{{ range 2 }}{{ . }}{{ end }}{{ range $k, $v := .map }}{{ $k }}{{ $v }}{{ .}}{{ end }}",
		"{{ $a := 1 }}{{ range .list }}{{ $a = . }}{{ $.missing }}{{ end }}{{ $a }}{{ (index . `map`).x }}",
		"{{ eq .null .missing }}{{ eq .null nil }}{{ ne .map.x .map.y }}{{ .map.x | eq .map.x }}{{ eq 1 2 .map.x }}{{ .null }}{{ .map.y }}",
		"{{ with .null }}a{{ else with .map }}{{ .x }}{{ end }}",
		"{{ template `a` .list }}{{ define `a` }}{{ . }}{{ end }}{{ block `b` 2 }}{{ . }}{{ end }}{{ 3 | include `a` | len }}{{ template `b` }}",
	} {
		want, _ := execute(t, text, false)
		if got, _ := execute(t, text, true); got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

// Places are stored in clusters: if one changes, a password does.
func TestPlacesKeepTheirNames(t *testing.T) {
	_, got := execute(t, `{{ define "p" }}{{ random }}{{ end }}{{ $key := print random }}
user: "{{ random }}"
user: {{ include "p" . }}
{{ range .list }}{{ if eq . "b" }}item: {{ random }}{{ end }}{{ end }}`, true)
	want := []string{" file\n$key random 1\n1", " file\nuser random 1\n1", " file\nuser p 1\n random 1\n1", " file\n=b\nitem random 1\n1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARenderingEndsAfterAMillionSteps(t *testing.T) {
	budget := limit.NewBudget(t.Context())
	steps := 0
	for steps < 2_000_000 && budget.Step() == nil {
		steps++
	}
	if steps != 1_000_000 {
		t.Errorf("it took %d steps", steps)
	}
}
