package bench

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// buildProgram returns the executable of a main package.
func buildProgram(b *testing.B, pkg string) string {
	path := filepath.Join(b.TempDir(), "program")
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		b.Fatalf("building %s: %v\n%s", pkg, err, output)
	}
	return path
}

// peakMemory returns the most that a running process has had resident, in MiB, or 0 where
// there is no /proc. Its rusage will not do: that starts from the peak of its parent.
func peakMemory(cmd *exec.Cmd) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes / 1024
}

// A proxy stands between a program and the control plane, on loopback. It counts requests and delays each.
type proxy struct {
	kubeconfig string
	// laterPages are those of the requests that continue a list.
	requests, laterPages atomic.Int64
}

func newProxy(b *testing.B, config *rest.Config, latency time.Duration) *proxy {
	target, err := url.Parse(config.Host)
	must(b, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(config)
	must(b, err)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	forward.ErrorLog = log.New(io.Discard, "", 0) // A program that is killed cuts its watches short.

	p := &proxy{kubeconfig: filepath.Join(b.TempDir(), "kubeconfig")}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.requests.Add(1); r.URL.Query().Has("continue") {
			p.laterPages.Add(1)
		}
		time.Sleep(latency)
		forward.ServeHTTP(w, r)
	}))
	server.EnableHTTP2 = true // As an API server has it.
	server.StartTLS()
	b.Cleanup(server.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	must(b, os.WriteFile(p.kubeconfig, fmt.Appendf(nil,
		"{clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}",
		server.URL, authority), 0o600))
	return p
}
