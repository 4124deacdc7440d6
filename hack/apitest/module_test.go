package apitest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reconcilergen/reconciler-gen/generator"
)

const (
	product = "github.com/reconcilergen/reconciler-gen"
	scratch = "example.com/scratch"
)

// module is the folder of a throw-away module with the dependencies of this one.
type module string

func newModule(tb testing.TB) module {
	tb.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		tb.Fatal(err)
	}
	m := module(tb.TempDir())
	m.write(tb, "go.mod", read(tb, "go.mod"))
	m.write(tb, "go.sum", read(tb, "go.sum"))
	m.run(tb, "go", "mod", "edit", "-module", scratch, "-replace", product+"="+root)
	return m
}

func (m module) path(name string) string { return filepath.Join(string(m), name) }

func (m module) write(tb testing.TB, name, content string) {
	tb.Helper()
	if err := os.WriteFile(m.path(name), []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
}

// run returns the output of a command that must succeed.
func (m module) run(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), name, args...)
	cmd.Dir, cmd.Stderr = string(m), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// configure writes a config for every kind of the packages.
func (m module) configure(tb testing.TB, packages []string) {
	tb.Helper()
	var config strings.Builder
	config.WriteString("resources:\n")
	for _, pkg := range packages {
		fmt.Fprintf(&config, "  - package: %s\n", pkg)
	}
	m.write(tb, "codegen.yaml", config.String())
}

func (m module) generate(tb testing.TB) {
	tb.Helper()
	var out strings.Builder
	if generator.Run(tb.Context(), []string{"--config", m.path("codegen.yaml")}, &out, &out) != 0 {
		tb.Fatal(&out)
	}
}

// kindFiles returns the file of reconcilers of each kind in the entries whose name matches.
func (m module) kindFiles(tb testing.TB, pattern string) []string {
	tb.Helper()
	files, err := filepath.Glob(m.path("generated/" + pattern + "ctrl/zz_generated.*.go"))
	if err != nil {
		tb.Fatal(err)
	}
	return files
}

func (m module) builtInPackages(tb testing.TB) []string {
	tb.Helper()
	return strings.Fields(m.run(tb, "go", "list", "-find", "k8s.io/api/..."))
}

// mockgen runs binary on the interfaces in generated/<name>ctrl, writes the mocks
// to mockgen/<name>mock, and returns how long that took. It gives mockgen its best
// case: source mode, which type-checks nothing, on all the interfaces in one file.
func (m module) mockgen(tb testing.TB, binary, name string) time.Duration {
	tb.Helper()
	var imports, declarations string
	for _, file := range m.kindFiles(tb, name) {
		head, body, _ := strings.Cut(read(tb, file), "\n)\n")
		imports, declarations = head+"\n)\n", declarations+body
	}
	source := "generated/" + name + "ctrl/interfaces.txt"
	m.write(tb, source, imports+declarations)

	start := time.Now()
	m.run(tb, binary, "-typed", "-source", source, "-package", name+"mock", "-destination", "mockgen/"+name+"mock/mocks.go")
	return time.Since(start)
}

// build returns the path of a program's binary.
func build(tb testing.TB, program string) string {
	tb.Helper()
	binary := filepath.Join(tb.TempDir(), filepath.Base(program))
	module(".").run(tb, "go", "build", "-o", binary, program)
	return binary
}

func read(tb testing.TB, file string) string {
	tb.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	return string(content)
}
