package reconciletest_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const platform = runtime.GOOS + "-" + runtime.GOARCH

// A mirror serves envtest's index, and an archive of scripts that run the machine's real binaries.
type mirror struct {
	requests atomic.Int64
	corrupt  atomic.Bool
}

// freshMachine hides the installed binaries, and has downloads go to a mirror on loopback.
func freshMachine(t *testing.T) *mirror {
	t.Helper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		script := fmt.Sprintf("#!/bin/sh\nexec %q \"$@\"\n", filepath.Join(reconciletest.Assets(t), name))
		must(t, files.WriteHeader(&tar.Header{Name: "controller-tools/envtest/" + name, Mode: 0o755, Size: int64(len(script))}))
		_, err := files.Write([]byte(script))
		must(t, err)
	}
	must(t, files.Close())
	must(t, compressed.Close())

	m := &mirror{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch m.requests.Add(1); {
		case r.URL.Path == "/index":
			fmt.Fprintf(w, "releases: {v1.34.2: {envtest-v1.34.2-%s.tar.gz: {hash: %x, selfLink: 'http://%s/archive'}}}", platform, sha512.Sum512(archive.Bytes()), r.Host)
		case m.corrupt.Load():
			fmt.Fprint(w, "something else")
		default:
			_, _ = w.Write(archive.Bytes())
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("RECONCILETEST_INDEX_URL", server.URL+"/index")
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"KUBEBUILDER_ASSETS", "XDG_CACHE_HOME", "XDG_DATA_HOME"} {
		t.Setenv(name, "")
	}
	setShort(t, false)
	return m
}

func setShort(t *testing.T, short bool) {
	before := strconv.FormatBool(testing.Short())
	must(t, flag.Set("test.short", strconv.FormatBool(short)))
	t.Cleanup(func() { must(t, flag.Set("test.short", before)) })
}

func TestBinariesAreDownloadedOnceAndOnlyIfTheyAreSound(t *testing.T) {
	m := freshMachine(t)
	m.corrupt.Store(true)
	wantVerdict(t, func(t testing.TB) { reconciletest.Start(t, reconciletest.Options{}) }, "failed: ", "checksum mismatch", "run:\n\tmicromamba create")

	m.corrupt.Store(false)
	c := reconciletest.Start(t, reconciletest.Options{})
	c.Kubectl(t, "get", "namespace", c.Namespace(t))
	m.requests.Store(0)
	if dir := reconciletest.Assets(t); filepath.Base(dir) != "1.34.2-"+platform || m.requests.Load() > 0 {
		t.Errorf("a second use has %s, after %d requests", dir, m.requests.Load())
	}
}

func TestMissingBinaryFailsWithTheRemedyAndOnlyShortSkips(t *testing.T) {
	m := freshMachine(t)
	plain := func(t testing.TB) { reconciletest.Start(t, reconciletest.Options{}) }
	collecting := func(t testing.TB) {
		reconciletest.Shared(reconciletest.Options{Controllers: []string{"garbagecollector"}})(t)
	}
	wantVerdict(t, collecting, "failed: ", "kube-controller-manager", "run:\n\tmicromamba create")
	setShort(t, true)
	wantVerdict(t, plain, "skipped: ", "KUBEBUILDER_ASSETS is not set")
	wantVerdict(t, collecting, "skipped: ")
	setShort(t, false)
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	wantVerdict(t, plain, "failed: ", "KUBEBUILDER_ASSETS names lacks", "etcd")
	if n := m.requests.Load(); n > 0 {
		t.Errorf("%d requests went to the mirror", n)
	}
}

func TestNewestWholeInstallationIsFound(t *testing.T) {
	freshMachine(t)
	store, err := envtest.SetupEnvtestDefaultBinaryAssetsDirectory()
	must(t, err)
	cache, err := os.UserCacheDir()
	must(t, err)
	create := func(dir string, names ...string) string {
		must(t, os.MkdirAll(dir, 0o700))
		for _, name := range names {
			must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o700))
		}
		return dir
	}
	wantFound := func(want string) {
		t.Helper()
		if got := reconciletest.Assets(t); got != want {
			t.Errorf("found %s, want %s", got, want)
		}
	}
	create(filepath.Join(store, "1.33.9-"+platform), "etcd", "kube-apiserver")
	create(filepath.Join(store, "1.34.0-"+platform), "etcd")
	create(filepath.Join(store, "1.34.0-plan9-arm"), "etcd", "kube-apiserver")
	installing := create(filepath.Join(cache, "reconciler-gen", "kubernetes-1.34", "bin"), "etcd", "kube-apiserver")
	wantFound(create(filepath.Join(store, "1.33.10-"+platform), "etcd", "kube-apiserver"))
	create(filepath.Dir(installing), "complete")
	wantFound(installing)
	t.Setenv("KUBEBUILDER_ASSETS", create(t.TempDir(), "etcd", "kube-apiserver"))
	wantFound(os.Getenv("KUBEBUILDER_ASSETS"))
}
