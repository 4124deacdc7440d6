package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
)

const (
	oneKind     = "resources: [{package: k8s.io/api/apps/v1, kinds: [Deployment]}]"
	twentyKinds = `resources:
- {package: k8s.io/api/core/v1, kinds: [ConfigMap, Namespace, PersistentVolumeClaim, Pod, Secret, Service, ServiceAccount]}
- {package: k8s.io/api/apps/v1, kinds: [DaemonSet, Deployment, ReplicaSet, StatefulSet]}
- {package: k8s.io/api/batch/v1, kinds: [CronJob, Job]}
- {package: k8s.io/api/rbac/v1, kinds: [ClusterRole, ClusterRoleBinding, Role, RoleBinding]}
- {package: k8s.io/api/networking/v1, kinds: [Ingress, IngressClass, NetworkPolicy]}`
)

// BenchmarkGenerator runs two built programs in turn. Ours writes reconcilers and
// mocks into an empty folder, with an empty cache; mockgen writes only the mocks, a package at a time.
func BenchmarkGenerator(b *testing.B) {
	generator, mockgen := scratch.Build(b, scratch.Generator), scratch.Build(b, scratch.Mockgen)
	t := newTable("Generating", "Kinds", "Packages", "reconciler-gen", "mockgen alone", "Lead", "`check`")
	for _, configure := range []func(scratch.Module){
		func(m scratch.Module) { m.Write(b, "codegen.yaml", oneKind) },
		func(m scratch.Module) { m.Write(b, "codegen.yaml", twentyKinds) },
		func(m scratch.Module) { m.Configure(b, m.BuiltInPackages(b)) },
	}[:sized(3, 1)] {
		m := scratch.New(b)
		configure(m)
		var generating, checking, mocking []time.Duration
		var packages []string
		for range sized(3, 1) {
			remove(b, m, "generated", "mockgen")
			scratch.EmptyCache(b)
			generating = append(generating, timed(func() { m.Run(b, generator) }))
			checking = append(checking, timed(func() { m.Run(b, generator, "check") }))
			packages, _ = filepath.Glob(m.Path("generated/*ctrl"))
			var all time.Duration
			for _, dir := range packages {
				all += timed(m.Mockgen(b, mockgen, strings.TrimSuffix(filepath.Base(dir), "ctrl")))
			}
			mocking = append(mocking, all)
		}
		t.row(fmt.Sprint(len(m.KindFiles(b, "*"))), fmt.Sprint(len(packages)),
			duration(median(generating)), duration(median(mocking)), ratio(median(mocking), median(generating)), duration(median(checking)))
	}
	t.print()
}

func remove(b *testing.B, m scratch.Module, names ...string) {
	for _, name := range names {
		must(b, os.RemoveAll(m.Path(name)))
	}
}
