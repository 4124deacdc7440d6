package reconciletest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	kubectl           = "kubectl"

	// kubernetesVersion is the release series that is downloaded.
	kubernetesVersion = "1.34"

	assetsVariable = "KUBEBUILDER_ASSETS"
	// indexVariable holds the URL of a mirror of envtest's index of releases.
	indexVariable = "RECONCILETEST_INDEX_URL"

	installAll = "micromamba create --yes --prefix ~/kubernetes --override-channels --channel conda-forge" +
		" kubernetes-server=" + kubernetesVersion + " kubernetes-client=" + kubernetesVersion +
		" etcd && export " + assetsVariable + "=~/kubernetes/bin"
)

// Assets returns the folder of kube-apiserver, etcd and kubectl, found as [Start] finds
// it. It is for passing on to a child process, as KUBEBUILDER_ASSETS.
func Assets(t testing.TB) string {
	t.Helper()
	skipShortWithoutBinaries(t, Options{})
	dir, err := obtainAssets(Options{}.binaries())
	require(t, err)
	return dir
}

func (o Options) binaries() []string {
	if len(o.Controllers) > 0 {
		return []string{etcd, apiServer, controllerManager}
	}
	return []string{etcd, apiServer}
}

func skipShortWithoutBinaries(t testing.TB, options Options) {
	t.Helper()
	if !testing.Short() {
		return
	}
	if _, err := findAssets(options.binaries()); err != nil {
		t.Skipf("with -short, nothing is downloaded: %v", err)
	}
}

// downloading lets the tests of a process share one download.
var downloading sync.Mutex

// obtainAssets returns a folder that has all of binaries, which it downloads if it must and can.
func obtainAssets(binaries []string) (string, error) {
	downloading.Lock()
	defer downloading.Unlock()
	dir, err := findAssets(binaries)
	// envtest's archives have no kube-controller-manager.
	if err != nil && os.Getenv(assetsVariable) == "" && !slices.Contains(binaries, controllerManager) {
		err = download()
		if err == nil {
			dir, err = findAssets(binaries)
		}
	}
	if err != nil {
		return "", fmt.Errorf("%w\nTo install a control plane, run:\n\t%s\n"+
			"With go test -short, tests that lack one are skipped", err, installAll)
	}
	return dir, nil
}

func findAssets(binaries []string) (string, error) {
	if dir := os.Getenv(assetsVariable); dir != "" {
		if err := hasBinaries(dir, binaries); err != nil {
			return "", fmt.Errorf("the folder that %s names lacks a binary: %w", assetsVariable, err)
		}
		return filepath.Abs(dir)
	}
	for _, dir := range installations() {
		if hasBinaries(dir, binaries) == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not set, and no installed control plane has %s",
		assetsVariable, strings.Join(binaries, ", "))
}

func hasBinaries(dir string, binaries []string) error {
	for _, name := range binaries {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err == nil {
			_, err = exec.LookPath(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// installations returns the folders that hack/assets.sh has filled, and then
// setup-envtest's folders, where downloads go too.
func installations() (dirs []string) {
	if cache, err := os.UserCacheDir(); err == nil {
		for _, prefix := range newestFirst(filepath.Join(cache, "reconciler-gen"), "kubernetes-", "") {
			if _, err := os.Stat(filepath.Join(prefix, "complete")); err == nil {
				dirs = append(dirs, filepath.Join(prefix, "bin"))
			}
		}
	}
	if store, err := envtest.SetupEnvtestDefaultBinaryAssetsDirectory(); err == nil {
		dirs = append(dirs, newestFirst(store, "", "-"+runtime.GOOS+"-"+runtime.GOARCH)...)
	}
	return dirs
}

// newestFirst returns the paths in dir whose names are a version between prefix and suffix.
func newestFirst(dir, prefix, suffix string) (paths []string) {
	entries, _ := os.ReadDir(dir) // A folder that cannot be read has none.
	versions := map[string]*version.Version{}
	for _, entry := range entries {
		text, hasPrefix := strings.CutPrefix(entry.Name(), prefix)
		text, hasSuffix := strings.CutSuffix(text, suffix)
		if parsed, err := version.ParseGeneric(text); hasPrefix && hasSuffix && err == nil {
			path := filepath.Join(dir, entry.Name())
			paths = append(paths, path)
			versions[path] = parsed
		}
	}
	slices.SortFunc(paths, func(a, b string) int {
		order, _ := versions[b].Compare(versions[a].String()) // It has been parsed before.
		return order
	})
	return paths
}

// download has envtest fetch its binaries and check their hash, which it does only as
// it starts them. They are moved into setup-envtest's folder once they have run, so
// that another test process never finds them half written.
func download() error {
	store, err := envtest.SetupEnvtestDefaultBinaryAssetsDirectory()
	if err == nil {
		err = os.MkdirAll(store, 0o755)
	}
	if err != nil {
		return fmt.Errorf("making a folder for the control plane: %w", err)
	}
	staging, err := os.MkdirTemp(filepath.Dir(store), "download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	silenceLog()
	env := &envtest.Environment{
		UseExistingCluster: new(false), ControlPlaneStartTimeout: startTimeout,
		DownloadBinaryAssets: true, DownloadBinaryAssetsVersion: kubernetesVersion,
		DownloadBinaryAssetsIndexURL: os.Getenv(indexVariable), BinaryAssetsDirectory: staging,
	}
	if _, err := env.Start(); err != nil {
		return fmt.Errorf("downloading Kubernetes %s: %w", kubernetesVersion, err)
	}
	if err := env.Stop(); err != nil {
		return err
	}
	fetched := filepath.Dir(env.ControlPlane.GetAPIServer().Path)
	if err := os.Rename(fetched, filepath.Join(store, filepath.Base(fetched))); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil // Another process was faster.
}
