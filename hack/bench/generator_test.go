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
// mocks into an empty folder; mockgen writes only the mocks, a package at a time.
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
		for range sized(7, 1) {
			remove(b, m, "generated", "mockgen")
			generating = append(generating, timed(func() { m.Run(b, generator) }))
			checking = append(checking, timed(func() { m.Run(b, generator, "check") }))
			packages, _ = filepath.Glob(m.Path("generated/*ctrl"))
			var all time.Duration
			for _, dir := range packages {
				all += m.Mockgen(b, mockgen, strings.TrimSuffix(filepath.Base(dir), "ctrl"))
			}
			mocking = append(mocking, all)
		}
		t.row(fmt.Sprint(len(m.KindFiles(b, "*"))), fmt.Sprint(len(packages)),
			duration(median(generating)), duration(median(mocking)), ratio(median(mocking), median(generating)), duration(median(checking)))
	}
	t.print()
}

// BenchmarkOwnKinds runs the built program in a module that declares its kinds, ten to a package.
func BenchmarkOwnKinds(b *testing.B) {
	generator := scratch.Build(b, scratch.Generator)
	t := newTable("A module's own kinds", "Kinds", "`init`", "Generate", "With `deepcopy`")
	for _, packages := range sized([]int{1, 10, 100}, []int{1}) {
		m, withDeepcopy := scratch.New(b), "resources:\n"
		for i := range packages {
			m.Write(b, fmt.Sprintf("api/g%d/v1/types.go", i), apiPackage(i))
			withDeepcopy += fmt.Sprintf("- {package: ./api/g%d/v1, deepcopy: true}\n", i)
		}
		var initialising, generating, copying []time.Duration
		for range sized(3, 1) {
			remove(b, m, "generated", "codegen.yaml")
			initialising = append(initialising, timed(func() { m.Run(b, generator, "init") }))
			m.Write(b, "codegen.yaml", strings.ReplaceAll(withDeepcopy, "true", "false"))
			generating = append(generating, timed(func() { m.Run(b, generator) }))
			m.Write(b, "codegen.yaml", withDeepcopy)
			copying = append(copying, timed(func() { m.Run(b, generator) }))
		}
		t.row(fmt.Sprint(len(m.KindFiles(b, "*"))), duration(median(initialising)), duration(median(generating)), duration(median(copying)))
	}
	t.print()
}

func apiPackage(group int) string {
	var source strings.Builder
	fmt.Fprintf(&source, `// +groupName=g%d.example.com
package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)
`, group)
	for kind := range 10 {
		fmt.Fprintf(&source, `
type Kind%[1]d struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Template   corev1.PodTemplateSpec
	Conditions []metav1.Condition
}

type Kind%[1]dList struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []Kind%[1]d
}
`, kind)
	}
	return source.String()
}

func remove(b *testing.B, m scratch.Module, names ...string) {
	for _, name := range names {
		must(b, os.RemoveAll(m.Path(name)))
	}
}
