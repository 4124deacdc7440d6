package apitest

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

var twentyKinds = []struct {
	group string
	kinds []string
}{
	{"core", []string{"ConfigMap", "Namespace", "PersistentVolumeClaim", "Pod", "Secret", "Service", "ServiceAccount"}},
	{"apps", []string{"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"}},
	{"batch", []string{"CronJob", "Job"}},
	{"rbac", []string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}},
	{"networking", []string{"Ingress", "IngressClass", "NetworkPolicy"}},
}

// BenchmarkAgainstMockgen runs two prebuilt binaries in turn, so that other load on
// the machine slows both. Ours writes reconcilers and mocks into an empty folder;
// mockgen writes only the mocks, a package per run.
func BenchmarkAgainstMockgen(b *testing.B) {
	generator, mockgen := build(b, product+"/generator/cmd/reconciler-gen"), build(b, mockgenProgram)
	m := newModule(b)
	var config strings.Builder
	config.WriteString("resources:\n")
	for _, r := range twentyKinds {
		fmt.Fprintf(&config, "  - {package: k8s.io/api/%s/v1, kinds: [%s]}\n", r.group, strings.Join(r.kinds, ", "))
	}
	m.write(b, "codegen.yaml", config.String())

	round := func() (ours, theirs time.Duration) {
		m.removeOutput(b)
		start := time.Now()
		m.run(b, generator)
		ours = time.Since(start)
		for _, r := range twentyKinds {
			theirs += m.mockgen(b, mockgen, r.group+"v1")
		}
		return ours, theirs
	}
	round()

	var ours, theirs time.Duration
	for b.Loop() {
		o, t := round()
		ours, theirs = ours+o, theirs+t
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ours.Milliseconds())/float64(b.N), "ours-ms")
	b.ReportMetric(float64(theirs.Milliseconds())/float64(b.N), "mockgen-ms")
	b.ReportMetric(float64(theirs)/float64(ours), "times-faster")
}

// BenchmarkScaling generates for ever more of k8s.io/api, up to all of it. Growth
// is no worse than linear if the figures per kind do not rise.
func BenchmarkScaling(b *testing.B) {
	m := newModule(b)
	all := m.builtInPackages(b)
	for _, parts := range []int{8, 4, 2, 1} {
		packages := all[:len(all)/parts]
		b.Run(fmt.Sprint("packages=", len(packages)), func(b *testing.B) {
			m.configure(b, packages)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for b.Loop() {
				b.StopTimer()
				m.removeOutput(b)
				b.StartTimer()
				m.generate(b)
			}
			runtime.ReadMemStats(&after)

			kinds := float64(len(m.kindFiles(b, "*")))
			b.ReportMetric(kinds, "kinds")
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N)/kinds, "ms/kind")
			b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/1024/float64(b.N)/kinds, "KiB-allocated/kind")
		})
	}
}

func (m module) removeOutput(b *testing.B) {
	b.Helper()
	for _, dir := range []string{"generated", "mockgen"} {
		if err := os.RemoveAll(m.path(dir)); err != nil {
			b.Fatal(err)
		}
	}
}
