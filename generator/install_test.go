package generator_test

import (
	"bytes"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	modzip "golang.org/x/mod/zip"
	"golang.org/x/tools/go/packages"
)

// TestInstall follows the steps of a new user, with this checkout published as a
// release. It has a module cache of its own, so the made-up releases leave no
// trace, and takes the dependencies from the usual cache as from a proxy.
func TestInstall(t *testing.T) {
	if testing.Short() {
		t.Skip("unpacks every dependency and builds the generator")
	}
	root, dependencies := repositoryRoot(t), dependencyProxy(t)
	env := []string{
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -buildvcs=false", "GOTOOLCHAIN=local",
		"GOWORK=off", "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=none",
	}

	t.Run("from a module proxy", func(t *testing.T) {
		proxy := publishZip(t, copySource(t, root), "v0.1.0")
		install(t, "v0.1.0", slices.Concat(env, []string{"GOPROXY=" + fileURL(proxy) + "," + dependencies}))
	})
	t.Run("from git", func(t *testing.T) {
		repository := copySource(t, root)
		git := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
		run(t, repository, git, "git", "init", "--quiet")
		run(t, repository, git, "git", "add", ".")
		run(t, repository, git, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "-m", "Release")
		run(t, repository, git, "git", "tag", "v0.2.0")
		install(t, "v0.2.0", slices.Concat(env, git, []string{
			"GOPROXY=" + dependencies, "GONOPROXY=" + modulePath, "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + fileURL(repository) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
		}))
	})
}

func install(t *testing.T, version string, env []string) {
	t.Helper()
	dir := t.TempDir()
	goCommand := func(args ...string) string {
		t.Helper()
		return run(t, dir, env, "go", args...)
	}
	goCommand("mod", "init", "example.com/operator")
	goCommand("get", "-tool", modulePath+"/generator/cmd/reconciler-gen")
	goCommand("tool", "reconciler-gen", "new", "Website", "--group", "web.example.com")
	goCommand("mod", "tidy")
	goCommand("generate", "./...")
	goCommand("tool", "reconciler-gen", "check")

	if got, want := goCommand("tool", "reconciler-gen", "--version"), "reconciler-gen version "+version; got != want {
		t.Errorf("--version printed %q, want %q", got, want)
	}

	// Building would compile all of Kubernetes again for the new module cache.
	pkgs, err := packages.Load(
		&packages.Config{Dir: dir, Env: append(os.Environ(), env...), Mode: packages.LoadSyntax | packages.NeedDeps, Tests: true},
		"./...")
	if err != nil {
		t.Fatal(err)
	}
	if packages.PrintErrors(pkgs) > 0 {
		t.Error("the module does not type-check")
	}
	for name, declared := range map[string]string{"webv1ctrl": "WebsiteRenderer", "webv1mock": "MockWebsiteRenderer"} {
		if !slices.ContainsFunc(pkgs, func(p *packages.Package) bool { return p.Name == name && p.Types.Scope().Lookup(declared) != nil }) {
			t.Errorf("%s.%s was not generated", name, declared)
		}
	}
}

// copySource copies the checkout without its dot files, which may hold large caches.
func copySource(t *testing.T, root string) string {
	t.Helper()
	dir := t.TempDir()
	entries, err := os.ReadDir(root)
	for _, entry := range entries {
		from, to := filepath.Join(root, entry.Name()), filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			err = errors.Join(err, os.CopyFS(to, os.DirFS(from)))
		default:
			err = errors.Join(err, copyFile(to, from))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// publishZip returns a folder that serves source as a module proxy.
func publishZip(t *testing.T, source, version string) string {
	t.Helper()
	proxy := t.TempDir()
	dir := filepath.Join(proxy, modulePath, "@v")
	var zip bytes.Buffer
	err := errors.Join(
		modzip.CreateFromDir(&zip, module.Version{Path: modulePath, Version: version}, source),
		os.MkdirAll(dir, 0o750),
		os.WriteFile(filepath.Join(dir, "list"), []byte(version+"\n"), 0o600),
		os.WriteFile(filepath.Join(dir, version+".info"), []byte(`{"Version":"`+version+`"}`), 0o600),
		os.WriteFile(filepath.Join(dir, version+".zip"), zip.Bytes(), 0o600),
		copyFile(filepath.Join(dir, version+".mod"), filepath.Join(source, "go.mod")),
	)
	if err != nil {
		t.Fatal(err)
	}
	return proxy
}

func copyFile(to, from string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
}
