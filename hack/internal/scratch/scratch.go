// Package scratch runs the generator and its peers in throw-away modules, for the modules under hack.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/generator"
)

const product = "github.com/reconcilergen/reconciler-gen"

// The programs that Build is asked for.
const (
	Generator     = product + "/generator/cmd/reconciler-gen"
	ControllerGen = "sigs.k8s.io/controller-tools/cmd/controller-gen"
	Mockgen       = "go.uber.org/mock/mockgen"
)

// A Module is the folder of a throw-away module.
type Module string

// EmptyCache gives the generator a new cache, until the test ends.
func EmptyCache(tb testing.TB) {
	tb.Helper()
	tb.Setenv("RECONCILER_GEN_CACHE", tb.TempDir())
}

// New returns a module with the dependencies of the one in the working directory.
func New(tb testing.TB) Module {
	tb.Helper()
	EmptyCache(tb)
	root, err := filepath.Abs("../..")
	if err != nil {
		tb.Fatal(err)
	}
	m := Module(tb.TempDir())
	m.Write(tb, "go.mod", Read(tb, "go.mod"))
	m.Write(tb, "go.sum", Read(tb, "go.sum"))
	m.Run(tb, "go", "mod", "edit", "-module", "example.com/scratch", "-replace", product+"="+root)
	return m
}

// Path returns where a file of the module is.
func (m Module) Path(name string) string { return filepath.Join(string(m), name) }

// Write writes a file, and the folders that it needs.
func (m Module) Write(tb testing.TB, name, content string) {
	tb.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(m.Path(name)), 0o750), os.WriteFile(m.Path(name), []byte(content), 0o600)); err != nil {
		tb.Fatal(err)
	}
}

// Run returns the output of a command that must succeed.
func (m Module) Run(tb testing.TB, name string, args ...string) string {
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

// Configure writes a config for every kind of the packages.
func (m Module) Configure(tb testing.TB, packages []string) {
	tb.Helper()
	var config strings.Builder
	config.WriteString("resources:\n")
	for _, pkg := range packages {
		fmt.Fprintf(&config, "  - package: %s\n", pkg)
	}
	m.Write(tb, "codegen.yaml", config.String())
}

// Generate runs the generator in this process.
func (m Module) Generate(tb testing.TB) {
	tb.Helper()
	var out strings.Builder
	if generator.Run(tb.Context(), []string{"--config", m.Path("codegen.yaml")}, &out, &out) != 0 {
		tb.Fatal(&out)
	}
}

// KindFiles returns the files of each kind's reconcilers and controller in the entries whose name matches.
func (m Module) KindFiles(tb testing.TB, pattern string) []string {
	tb.Helper()
	files, err := filepath.Glob(m.Path("generated/" + pattern + "ctrl/zz_generated.*.go"))
	if err != nil {
		tb.Fatal(err)
	}
	return files
}

// BuiltInPackages lists those of k8s.io/api.
func (m Module) BuiltInPackages(tb testing.TB) []string {
	tb.Helper()
	return strings.Fields(m.Run(tb, "go", "list", "-find", "k8s.io/api/..."))
}

// Mockgen returns a func that runs binary on the interfaces in generated/<name>ctrl, and
// writes the mocks to mockgen/<name>mock. It gives mockgen its best case: source mode,
// which type-checks nothing, on all the interfaces in one file.
func (m Module) Mockgen(tb testing.TB, binary, name string) func() {
	tb.Helper()
	var imports, declarations []string
	for _, file := range m.KindFiles(tb, name) {
		_, rest, _ := strings.Cut(Read(tb, file), "\nimport (\n")
		head, body, _ := strings.Cut(rest, "\n)\n")
		imports, declarations = append(imports, strings.Split(head, "\n")...), append(declarations, body)
	}
	slices.Sort(imports)
	source := "generated/" + name + "ctrl/interfaces.txt"
	m.Write(tb, source, fmt.Sprintf("package %sctrl\nimport (\n%s\n)\n%s", name, strings.Join(slices.Compact(imports), "\n"), strings.Join(declarations, "")))

	return func() {
		m.Run(tb, binary, "-typed", "-source", source, "-package", name+"mock", "-destination", "mockgen/"+name+"mock/mocks.go")
	}
}

// Build returns the path of a program's binary.
func Build(tb testing.TB, program string) string {
	tb.Helper()
	binary := filepath.Join(tb.TempDir(), filepath.Base(program))
	Module(".").Run(tb, "go", "build", "-o", binary, program)
	return binary
}

// Read returns the text of a file.
func Read(tb testing.TB, file string) string {
	tb.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	return string(content)
}
