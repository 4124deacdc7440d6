package generator_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A block is a fenced block of Markdown.
type block struct{ language, title, text string }

var fence = regexp.MustCompile("(?ms)^```(\\w*)(?: title=(.*?))?\n(.*?)^```$")

func blocks(markdown string) (found []block) {
	for _, match := range fence.FindAllStringSubmatch(markdown, -1) {
		found = append(found, block{language: match[1], title: match[2], text: match[3]})
	}
	return found
}

func readDoc(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repositoryRoot(t), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// A reader follows a document in a folder of its own, where this module is the checkout.
type reader struct {
	t   *testing.T
	dir string
	env []string
	// cluster is nil until a command needs one.
	cluster *reconciletest.Cluster
	// stop ends the command that was last left running.
	stop func()
}

func newReader(t *testing.T) *reader {
	t.Helper()
	if testing.Short() {
		t.Skip("builds the generator and a controller")
	}
	return &reader{t: t, dir: t.TempDir(), env: []string{
		"GOPROXY=" + dependencyProxy(t), "GOFLAGS=-buildvcs=false", "GOTOOLCHAIN=local",
		"GOWORK=off", "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=none",
		"KUBECONFIG=" + filepath.Join(t.TempDir(), "none"), "KUBECACHEDIR=" + t.TempDir(), "RECONCILER_GEN_CACHE=" + t.TempDir(),
	}}
}

// dependencyProxy serves the module cache, holding all that tidying a dependent module needs.
func dependencyProxy(t *testing.T) string {
	t.Helper()
	root := repositoryRoot(t)
	modules := []string{root}
	// A module that imports only a part of this one selects older versions of some dependencies.
	for _, part := range []string{"generator", "runtime/reconcile", "runtime/operator"} {
		dependent := &reader{t: t, dir: t.TempDir()}
		dependent.run("go mod init example.com/dependent")
		dependent.write("use.go", fmt.Sprintf("package dependent; import _ %q", modulePath+"/"+part))
		modules = append(modules, dependent.dir)
	}
	for _, dir := range modules {
		run(t, dir, nil, "sh", "-c", "go mod tidy -diff || true") // Only for what it downloads.
	}
	return fileURL(filepath.Join(run(t, root, nil, "go", "env", "GOMODCACHE"), "cache", "download"))
}

// follow returns what the document's commands printed.
func (r *reader) follow(markdown string) string {
	r.t.Helper()
	var output strings.Builder
	for _, b := range blocks(markdown) {
		switch {
		case b.language == "sh" && b.title == `"leave it running"`:
			r.start(b.text)
		case b.language == "sh":
			for command := range strings.Lines(b.text) {
				output.WriteString(r.run(command) + "\n")
			}
		case b.language == "console":
			r.converse(b.text)
		case b.language == "diff":
			r.patch(b.title, b.text)
		case b.title != "":
			r.write(b.title, b.text)
		default:
			r.t.Fatalf("this block has no title that names its file:\n%s", b.text)
		}
	}
	return output.String()
}

// converse runs the command after "$ " until it prints the lines below, in which "..." stands for any text.
func (r *reader) converse(text string) {
	r.t.Helper()
	command, shown, _ := strings.Cut(strings.TrimPrefix(text, "$ "), "\n")
	want := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), `\.\.\.`, ".*") + "$")
	reconciletest.Eventually(r.t, func() error {
		if output := r.run(command + " 2>&1 || true"); !want.MatchString(output) {
			return fmt.Errorf("%s printed:\n%s\nand the page shows:\n%s", command, output, shown)
		}
		return nil
	})
}

func (r *reader) write(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		r.t.Fatal(err)
	}
}

// patch changes the one place in a file that has the diff's unchanged and removed lines.
func (r *reader) patch(name, diff string) {
	r.t.Helper()
	var before, after strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before.WriteString(line[1:])
		}
		if line[0] != '-' {
			after.WriteString(line[1:])
		}
	}
	content, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil || strings.Count(string(content), before.String()) != 1 {
		r.t.Fatalf("this diff does not fit %s (%v):\n%s\n%s", name, err, diff, content)
	}
	r.write(name, strings.Replace(string(content), before.String(), after.String(), 1))
}

func (r *reader) run(command string) string {
	r.t.Helper()
	if strings.HasPrefix(command, "kubectl ") || strings.HasPrefix(command, "helm ") {
		r.needCluster()
	}
	output := run(r.t, r.dir, r.env, "sh", "-c", command)
	if strings.HasPrefix(command, "go mod init ") {
		// A published copy, as in TestInstall, would need its own module cache and so compile Kubernetes anew.
		run(r.t, r.dir, r.env, "go", "mod", "edit", "-require", modulePath+"@v0.0.0", "-replace", modulePath+"="+repositoryRoot(r.t))
	}
	return output
}

func (r *reader) needCluster() {
	r.t.Helper()
	if r.cluster == nil {
		r.cluster = reconciletest.Start(r.t, reconciletest.Options{})
		r.env = append(r.env, "KUBECONFIG="+r.cluster.Kubeconfig,
			"PATH="+filepath.Dir(r.cluster.KubectlCommand(r.t.Context()).Path)+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
}

// start runs command until the test ends, or calls stop.
func (r *reader) start(command string) {
	r.t.Helper()
	r.needCluster()
	ctx, cancel := context.WithCancel(r.t.Context())
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+command)
	cmd.Dir, cmd.Env, cmd.Stderr = r.dir, slices.Concat(os.Environ(), r.env), r.t.Output()
	if err := cmd.Start(); err != nil {
		cancel()
		r.t.Fatal(err)
	}
	r.stop = func() {
		cancel()
		_ = cmd.Wait()
	}
	r.t.Cleanup(r.stop)
}
