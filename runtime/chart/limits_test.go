package chart_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

const (
	holdsItself = `{{ $d := dict }}{{ $_ := set $d "self" $d }}`
	// doubles builds a list that is small, but has 2^60 items when it is printed.
	doubles  = `{{ $d := list "a" }}{{ range 60 }}{{ $d = list $d $d }}{{ end }}`
	megabyte = `{{ $m := repeat 1000000 "a" }}`
)

// An excess is an owner's values that would stop or exhaust an operator.
type excess struct {
	archive string
	values  map[string]any
	want    string
}

func template(text, want string) excess { return excess{open, map[string]any{"text": text}, want} }

func excesses() map[string]excess {
	const services = `-- templates/a.yaml --
{{ range $i := until (int .Values.replicas) }}
---
apiVersion: v1
kind: Service
metadata: {name: node-{{ $i }}}
spec: {selector: {pod: node-{{ $i }}}, ports: [{name: http, port: 80}]}
{{ end }}`
	const schema = "-- values.schema.json --\n" + `{"properties": {"ports": {"items": {"type": "string", "pattern": "^[0-9]+$"}}}}`
	ports := make([]string, 60_000)
	for i := range ports {
		ports[i] = fmt.Sprint("opensesame", i)
	}
	aliases := "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 900) + "]"
	return map[string]excess{
		"values that miss the schema": {schema, map[string]any{"ports": ports}, "does not match pattern"},
		"many values":                 {open, map[string]any{"a": make([]int, 1_000_000)}, "the limit of 100000 items"},
		"many objects":                {services, map[string]any{"replicas": 100_000}, "the limit of 2000 objects"},
		"many items in the output":    {"-- templates/a.yaml --\na: [{{ repeat 3000000 `1,` }}]", nil, "the limit of 100000 items"},
		"aliases in the output":       {"-- templates/a.yaml --\n{{ .Values.text }}", map[string]any{"text": aliases}, "16 MiB of text"},
		"aliases in a parsed text":    template("{{ fromYaml `"+aliases+"` }}", "16 MiB of text"),
		"printing a cycle":            template(holdsItself+"{{ $d }}", "holds itself"),
		"quoting a cycle":             template(holdsItself+"{{ quote $d }}", "holds itself"),
		"formatting a cycle":          template(holdsItself+`{{ printf "%v" $d }}`, "holds itself"),
		"encoding a cycle":            template(holdsItself+"{{ $d | toToml }}", "holds itself"),
		"copying a cycle":             template(holdsItself+"{{ $_ := deepCopy $d }}", "holds itself"),
		"merging a cycle":             template(holdsItself+"{{ $_ := merge $d $d }}", "holds itself"),
		"comparing a cycle":           template(holdsItself+"{{ eq $d $d }}", "holds itself"),
		"a cycle as a key":            template(holdsItself+"{{ $_ := dict $d 1 }}", "holds itself"),
		"a cycle as a number":         template(holdsItself+"{{ int $d }}", "holds itself"),
		"a cycle as an item":          template(holdsItself+"{{ range list $d }}{{ randAlpha 9 }}{{ end }}", "holds itself"),
		"a list that doubles":         template(doubles+"{{ toYaml $d }}", "the limit of"),
		"growing in a variable":       template(`{{ $l := list }}{{ range 1000 }}{{ $l = append $l (repeat 1000000 "a") }}{{ end }}`, "96 MiB"),
		"replacing":                   template(megabyte+`{{ replace "a" $m $m }}`, "96 MiB"),
		"replacing by a pattern":      template(megabyte+`{{ regexReplaceAll "a" $m $m }}`, "96 MiB"),
		"joining":                     template(megabyte+`{{ until 10000 | join $m }}`, "96 MiB"),
		"padding":                     template(`{{ printf "%999999d" (until 10000) }}`, "96 MiB"),
		"splitting":                   template(`{{ repeat 10000000 "a" | split "" }}`, "96 MiB"),
		"a definition in a loop":      template(`{{ define "a" }}`+strings.Repeat("a", 500_000)+`{{ end }}{{ range 9999 }}{{ template "a" }}{{ end }}`, "96 MiB"),
		"deep branches":               template(strings.Repeat("{{if 1}}", 100_000), "5000 actions"),
		"a long text of itself":       template("{{ tpl .Values.text . }}"+strings.Repeat("a", 500_000), "96 MiB"),
		"many lookups":                template(`{{ range 9999 }}{{ lookup "v1" "Secret" "shop" (print "a" .) }}{{ end }}`, "500 different lookups"),
		"many short passwords":        template(`{{ range 900000 }}{{ $_ := randAlpha 1 }}{{ end }}`, "5000 calls"),
	}
}

func (e excess) check(t *testing.T, c *chart.Chart) {
	t.Helper()
	_, err := c.Render(t.Context(), offlineOwner(), e.values)
	if e.want == "" && err == nil {
		return
	}
	if e.want == "" || err == nil || !strings.Contains(err.Error(), e.want) || strings.Contains(err.Error(), "opensesame") || strings.Contains(err.Error(), "_trace") {
		t.Errorf("got %v, want %q", err, e.want)
	}
}

func TestValuesThatWouldExhaustTheOperatorAreRefused(t *testing.T) {
	t.Parallel()
	for name, e := range excesses() {
		t.Run(name, func(t *testing.T) {
			c := load(t, files(e.archive), chart.Options{})
			withStoppedClock(t, func(t *testing.T) { e.check(t, c) })
		})
	}
}

// A slowObject takes a second of each lookup that searches the objects in memory.
type slowObject struct{ corev1.ConfigMap }

func (o *slowObject) GetName() string {
	time.Sleep(time.Second)
	return o.Name
}

func TestTemplatesThatRunForAMinuteAreStoppedAndTriedAgain(t *testing.T) {
	t.Parallel()
	c := load(t, files(open), chart.Options{})
	values := map[string]any{"text": `{{ range 400 }}{{ $_ := lookup "v1" "Secret" "shop" (print "a" .) }}{{ end }}`}
	synctest.Test(t, func(t *testing.T) {
		slow := inputs.Memory{Objects: []client.Object{&slowObject{}}, Scheme: scheme.Scheme}
		ctx := pass.With(t.Context(), &pass.Scope{Inputs: inputs.InMemory(slow, "shop")})
		start := time.Now()

		_, err := c.Render(ctx, offlineOwner(), values)

		if err == nil || !strings.Contains(err.Error(), "longer than the limit of 1m0s") {
			t.Fatalf("got %v, want the time limit", err)
		}
		equal(t, "the time taken", time.Since(start).Round(10*time.Second), time.Minute)
		equal(t, "the error is terminal", terminal.Is(err), false)
	})
}
