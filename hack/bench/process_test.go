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
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// buildProgram returns the executable of a main package.
func buildProgram(b *testing.B, pkg string) string {
	path := filepath.Join(b.TempDir(), "program")
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		b.Fatalf("building %s: %v\n%s", pkg, err, output)
	}
	return path
}

// A process is a running operator that serves its metrics on loopback.
type process struct {
	b              *testing.B
	cmd            *exec.Cmd
	metricsAddress string
}

func startProcess(b *testing.B, program string, args []string) *process {
	p := &process{b: b, metricsAddress: reconciletest.ReserveAddress(b).String()}
	p.cmd = exec.CommandContext(b.Context(), program, append(slices.Clip(args), "--metrics-address="+p.metricsAddress)...)
	must(b, p.cmd.Start())
	return p
}

// stop lets the operator give up its Lease.
func (p *process) stop() {
	must(p.b, p.cmd.Process.Signal(os.Interrupt))
	_ = p.cmd.Wait() // The builder's operator is ended by the signal.
}

// peakMemory returns the most that the process has had resident, in MiB, or 0 where
// there is no /proc. Its rusage will not do: that starts from the peak of its parent.
func (p *process) peakMemory() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	return figureIn(status, `VmHWM:\s*(\d+) kB`) / 1024
}

// awaitPasses returns when the process has finished that many passes, and has none queued.
func (p *process) awaitPasses(passes int) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		metrics := p.metrics()
		finished := figureIn(metrics, `(?m)^workqueue_work_duration_seconds_count\{.*\} (\d+)`)
		queued := figureIn(metrics, `(?m)^workqueue_depth\{.*\} ([1-9]\d*)`)
		if int(finished) >= passes && queued == 0 {
			return
		}
	}
	p.b.Fatalf("the operator has not finished %d passes", passes)
}

// metrics returns nil until the process serves them.
func (p *process) metrics() []byte {
	request, err := http.NewRequestWithContext(p.b.Context(), http.MethodGet, "http://"+p.metricsAddress+"/metrics", nil)
	must(p.b, err)
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(p.b, err)
	return text
}

// figureIn returns the number in the first group of pattern, or 0.
func figureIn(text []byte, pattern string) float64 {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		return 0
	}
	figure, _ := strconv.ParseFloat(string(match[1]), 64)
	return figure
}

// A proxy stands between a program and the control plane, on loopback. It counts requests and delays each.
type proxy struct {
	kubeconfig string
	// requests leaves out the renewals of a Lease, which come with time and not with work.
	requests atomic.Int64
	// laterPages are those of the requests that continue a list.
	writes, laterPages atomic.Int64
}

func (p *proxy) count(r *http.Request) {
	if strings.Contains(r.URL.Path, "/leases") {
		return
	}
	p.requests.Add(1)
	if r.Method != http.MethodGet {
		p.writes.Add(1)
	}
	if r.URL.Query().Has("continue") {
		p.laterPages.Add(1)
	}
}

// awaitSilence returns when no request has come for half a second.
func (p *proxy) awaitSilence() {
	for last := int64(-1); last != p.requests.Load(); time.Sleep(500 * time.Millisecond) {
		last = p.requests.Load()
	}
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
		p.count(r)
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
