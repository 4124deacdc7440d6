package bench

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
)

const (
	memoryCap = 512 << 20
	timeCap   = 20 * time.Second
	// A refusal is for people to read.
	longestRefusal = 64 << 10
)

// refuses runs program in m under the caps, and asserts that it fails with words.
func refuses(t *testing.T, m scratch.Module, program, words string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeCap)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", fmt.Sprintf(`ulimit -d %d && GOPROXY=off exec "$0"`, memoryCap>>10), program)
	cmd.Dir = string(m)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(output), words) || len(output) > longestRefusal {
		t.Errorf("want a short refusal with %q; got %v and %d bytes:\n%.500s", words, err, len(output), output)
	}
}

// numbered repeats format, whose one verb takes the number of the repetition.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// doubling returns n anchors, each of which has the one before it twice.
func doubling(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func TestConfigPastALimitIsRefusedUnderCaps(t *testing.T) {
	generator, m := scratch.Build(t, scratch.Generator), scratch.New(t)
	const core = "resources:\n- package: k8s.io/api/core/v1\n"
	for name, test := range map[string]struct{ config, words string }{
		"100 MB":                    {strings.Repeat("#", 100<<20), "limit of 1 MiB"},
		"merges that double":        {"resources:\n- &a0 {package: ./api}\n" + doubling("- &a%d {<<: [*a%[2]d, *a%[2]d]}\n", 60), "limit of 50000 values"},
		"a long list of merges":     {"resources:\n- &a {<<: {}}\n- {<<: [" + strings.Repeat("*a,", 40_000) + "]}", "limit of 50000 values"},
		"aliases of a long text":    {core + "  kinds: [&a " + strings.Repeat("-x", 200_000) + strings.Repeat(",*a", 40_000) + "]", "limit of 4 MiB of text"},
		"aliases of a long key":     {"resources: [&a {? " + strings.Repeat("x", 400_000) + " : 1}" + strings.Repeat(",*a", 20_000) + "]", "limit of 4 MiB of text"},
		"deep nesting":              {"resources: " + strings.Repeat("[", 500_000), "max depth"},
		"40,000 kinds that are not": {core + "  kinds: [" + numbered("Kind%d,", 40_000) + "]", "more faults"},
		"10,000 missing packages":   {"resources:\n" + numbered("- package: example.com/scratch/p%d\n", 10_000), "more faults"},
	} {
		t.Run(name, func(t *testing.T) {
			m.Write(t, "codegen.yaml", test.config)
			refuses(t, m, generator, test.words)
		})
	}
}

func TestManifestsPastALimitAreRefusedUnderCaps(t *testing.T) {
	decoder, m := scratch.Build(t, "./testdata/decode"), scratch.Module(t.TempDir())
	const head, headJSON = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n", `{"apiVersion":"v1","kind":"Thing","metadata":{"name":"a"},"spec":`
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for name, test := range map[string]struct{ manifests, words string }{
		"100 MB":                    {strings.Repeat("#", 100<<20), "limit of 32 MiB"},
		"aliases that double":       {head + "a0: &a0 x\n" + doubling("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n", 100), "limit of 32 MiB"},
		"aliases of a long text":    {head + "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 50_000) + "]", "limit of 32 MiB"},
		"aliases in many documents": {strings.Repeat(head+"a: &a "+strings.Repeat("x", 10_000)+"\nb: ["+strings.Repeat("*a,", 90)+"]\n---\n", 2000), "limit of 32 MiB"},
		"an alias of itself":        {head + "a: &a [*a, *a]", "limit of 1000 levels"},
		"nesting":                   {head + "spec: " + nested(1001), "limit of 1000 levels"},
		"nesting in JSON":           {headJSON + nested(1001) + "}", "limit of 1000 levels"},
		"nested lists of objects":   {strings.Repeat("[", 9000) + "1" + strings.Repeat("]", 9000), "limit of 1000 levels"},
		"nesting that never closes": {head + "spec: " + strings.Repeat("[", 390_000), "max depth"},
		"endless nesting":           {head + "spec: " + strings.Repeat("[", 30<<20), "limit of 400000 commas"},
		"millions of faults":        {strings.Repeat("x\n---\n", 5_000_000), "later documents were not read"},
	} {
		t.Run(name, func(t *testing.T) {
			m.Write(t, "manifests.yaml", test.manifests)
			refuses(t, m, decoder, test.words)
		})
	}
}
