package generator_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/modfile"

	"github.com/reconcilergen/reconciler-gen/generator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const modulePath = "github.com/reconcilergen/reconciler-gen"

var update = flag.Bool("update", false, "rewrite the expected files in testdata/script")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"reconciler-gen": func() { os.Exit(generator.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) },
	})
}

// TestScript runs each file of testdata/script in a folder of its own, with the
// real go command and no network. Beyond testscript's commands, a script has:
//
//	module DIR PATH         make DIR a module that depends on this checkout
//	api DIR GROUP KIND...   write a package of plain API types, without deepcopy
//	assets                  let the tests that the script runs start a control plane
//	replace FILE OLD NEW    replace a text that the file must hold
//	status N COMMAND...     run a command that must exit with status N
//	snapshot, unchanged     note every file, and fail if any was touched since
func TestScript(t *testing.T) {
	root := repositoryRoot(t)
	env := []string{"GOPROXY=off", "GOTOOLCHAIN=local", "GOFLAGS=-buildvcs=false", "RECONCILER_GEN_CACHE=" + t.TempDir()}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH"} {
		env = append(env, name+"="+run(t, root, nil, "go", "env", name))
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, env...)
			e.Values[testKey{}] = e.T()
			e.Values[snapshotKey{}] = new(map[string]string)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"module":    func(ts *testscript.TestScript, _ bool, args []string) { writeModule(ts, root, args[0], args[1]) },
			"api":       func(ts *testscript.TestScript, _ bool, args []string) { writeAPI(ts, args[0], args[1], args[2:]) },
			"assets":    findAssets,
			"replace":   replaceText,
			"status":    expectStatus,
			"snapshot":  func(ts *testscript.TestScript, _ bool, _ []string) { *lastSnapshot(ts) = snapshot(ts) },
			"unchanged": expectUnchanged,
		},
	})
}

func writeModule(ts *testscript.TestScript, root, dir, path string) {
	mod, err := modfile.Parse("go.mod", []byte(ts.ReadFile(filepath.Join(root, "go.mod"))), nil)
	ts.Check(err)
	ts.Check(mod.AddModuleStmt(path))
	ts.Check(mod.AddRequire(modulePath, "v0.0.0"))
	ts.Check(mod.AddReplace(modulePath, "", root, ""))
	content, err := mod.Format()
	ts.Check(err)
	writeFile(ts, filepath.Join(dir, "go.mod"), string(content))
	writeFile(ts, filepath.Join(dir, "go.sum"), ts.ReadFile(filepath.Join(root, "go.sum")))
}

func writeAPI(ts *testscript.TestScript, dir, group string, kinds []string) {
	var source strings.Builder
	fmt.Fprintf(&source, "// +groupName=%s\npackage %s\n\nimport metav1 \"k8s.io/apimachinery/pkg/apis/meta/v1\"\n", group, filepath.Base(dir))
	for _, kind := range kinds {
		fmt.Fprintf(&source, `
type %[1]s struct {
	metav1.TypeMeta   'json:",inline"'
	metav1.ObjectMeta 'json:"metadata"'
}

type %[1]sList struct {
	metav1.TypeMeta 'json:",inline"'
	metav1.ListMeta 'json:"metadata"'
	Items           []%[1]s 'json:"items"'
}
`, kind)
	}
	writeFile(ts, filepath.Join(dir, "types.go"), strings.ReplaceAll(source.String(), "'", "`"))
}

func writeFile(ts *testscript.TestScript, name, content string) {
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(name)), 0o750))
	ts.Check(os.WriteFile(ts.MkAbs(name), []byte(content), 0o600))
}

type testKey struct{}

func findAssets(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("KUBEBUILDER_ASSETS", reconciletest.Assets(ts.Value(testKey{}).(testing.TB)))
}

func replaceText(ts *testscript.TestScript, _ bool, args []string) {
	content := ts.ReadFile(args[0])
	if !strings.Contains(content, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	writeFile(ts, args[0], strings.ReplaceAll(content, args[1], args[2]))
}

func expectStatus(ts *testscript.TestScript, _ bool, args []string) {
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

type snapshotKey struct{}

func lastSnapshot(ts *testscript.TestScript) *map[string]string {
	last, _ := ts.Value(snapshotKey{}).(*map[string]string)
	return last
}

// snapshot notes each folder, and the time and content of each file.
func snapshot(ts *testscript.TestScript) map[string]string {
	entries := map[string]string{}
	ts.Check(filepath.WalkDir(ts.Getenv("WORK"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if path == ts.Getenv("TMPDIR") {
			return fs.SkipDir
		}
		info, err := entry.Info()
		entries[path] = entry.Type().String()
		if err == nil && entry.Type().IsRegular() {
			entries[path] = info.ModTime().String() + "\n" + ts.ReadFile(path)
		}
		return err
	}))
	return entries
}

func expectUnchanged(ts *testscript.TestScript, _ bool, _ []string) {
	if diff := cmp.Diff(*lastSnapshot(ts), snapshot(ts)); diff != "" {
		ts.Fatalf("files changed (-before +after):\n%s", diff)
	}
}

func repositoryRoot(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// run returns the output of a command that must succeed.
func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}
