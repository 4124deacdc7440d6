package bench

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reconcilergen/reconciler-gen/hack/internal/scratch"
)

const kindsPerPackage = 10

const generatingOperatorTitle = "Generating an operator (elapsed / processor time)"

// BenchmarkGeneratingAnOperator has built programs write deepcopy, CRDs, the role and mocks
// for a module's own kinds. Ours also writes the loops and controllers. controller-gen runs
// in a module of its own, so that it does not pay for loading our output. In the last row, both
// also write webhook configurations, and ours a Helm chart and the API's reference.
func BenchmarkGeneratingAnOperator(b *testing.B) {
	generator := scratch.Build(b, scratch.Generator)
	controllerGen, mockgen := scratch.Build(b, scratch.ControllerGen), scratch.Build(b, scratch.Mockgen)
	t := newTable(generatingOperatorTitle,
		"Kinds", "Run", "reconciler-gen", "controller-gen", "mockgen", "Lead")
	for _, kinds := range sized([]int{1, 10, 100}, []int{1}) {
		ours, theirs := scratch.New(b), scratch.New(b)
		groups := writeOperator(b, ours, theirs, kinds)
		config := scratch.Read(b, ours.Path("codegen.yaml"))
		shippingConfig := "chart: charts/bench\nreference: docs/api.md\n" +
			strings.ReplaceAll(config, "reads:", "admission: true, reads:")
		var first, again, check, shipping, manifests, withWebhooks, mocks []usage
		for range sized(3, 1) {
			startAfresh := func(config string) {
				ours.Write(b, "codegen.yaml", config)
				remove(b, ours, "generated", "config", "mockgen", "charts", "docs")
				remove(b, theirs, "config")
				for _, group := range groups {
					remove(b, ours, "api/"+group+"/v1/zz_generated.deepcopy.go")
					remove(b, theirs, "api/"+group+"/v1/zz_generated.deepcopy.go")
				}
				scratch.EmptyCache(b)
			}

			startAfresh(shippingConfig)
			shipping = append(shipping, usageOf(b, func() { ours.Run(b, generator) }))
			withWebhooks = append(withWebhooks, usageOf(b, func() {
				theirs.Run(b, controllerGen, "object", "crd", "rbac:roleName=bench", "webhook", "paths=./...")
			}))

			startAfresh(config)
			first = append(first, usageOf(b, func() { ours.Run(b, generator) }))
			again = append(again, usageOf(b, func() { ours.Run(b, generator) }))
			check = append(check, usageOf(b, func() { ours.Run(b, generator, "check") }))
			manifests = append(manifests, usageOf(b, func() { theirs.Run(b, controllerGen, "object", "crd", "rbac:roleName=bench", "paths=./...") }))
			var runs []func()
			for _, group := range groups {
				runs = append(runs, ours.Mockgen(b, mockgen, group+"v1"))
			}
			mocks = append(mocks, usageOf(b, runs...))
		}

		row := func(name string, ourRuns, theirRuns []usage) {
			u, a, m := medianUsage(ourRuns), medianUsage(theirRuns), medianUsage(mocks)
			t.row(fmt.Sprint(kinds), name, u.String(), a.String(), m.String(),
				ratio(a.elapsed+m.elapsed, u.elapsed)+" / "+ratio(a.processor+m.processor, u.processor))
		}
		row("empty cache", first, manifests)
		row("no type changed", again, manifests)
		row("`check`", check, manifests)
		row("empty cache, with admission, chart and reference", shipping, withWebhooks)
	}
	t.print()
}

// writeOperator gives both modules the same kinds. It declares their controllers in
// one, and writes the same rights and webhooks as markers in the other. It returns the groups' labels.
func writeOperator(b *testing.B, ours, theirs scratch.Module, kinds int) (groups []string) {
	var resources, controllers, markers strings.Builder
	for i := range kinds {
		group, kind := fmt.Sprint("g", i/kindsPerPackage), fmt.Sprintf("Kind%dSite", i)
		if i%kindsPerPackage == 0 {
			groups = append(groups, group)
			fmt.Fprintf(&resources, "- {package: ./api/%s/v1, deepcopy: true, crds: true}\n", group)
		}
		for _, m := range []scratch.Module{ours, theirs} {
			m.Write(b, "api/"+group+"/v1/doc.go", "// +kubebuilder:object:generate=true\n// +groupName="+group+".example.com\npackage v1\n")
			m.Write(b, "api/"+group+"/v1/"+strings.ToLower(kind)+".go", strings.NewReplacer("KIND", kind, "'", "`").Replace(kindSource))
		}
		fmt.Fprintf(&controllers, "- {for: %s, owns: [Deployment, Service], reads: [Secret]}\n", kind)
		fmt.Fprintf(&markers, controllerMarkers, group, strings.ToLower(kind))
	}
	ours.Write(b, "codegen.yaml", "operator: bench\nresources:\n"+resources.String()+"controllers:\n"+controllers.String())
	theirs.Write(b, "controller/controller.go", "package controller\n\nimport _ \"sigs.k8s.io/controller-runtime\"\n"+markers.String())
	return groups
}

const controllerMarkers = `
// +kubebuilder:rbac:groups=%[1]s.example.com,resources=%[2]ss,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=%[1]s.example.com,resources=%[2]ss/status,verbs=patch
// +kubebuilder:rbac:groups=%[1]s.example.com,resources=%[2]ss/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch
// +kubebuilder:webhook:path=/%[2]s,mutating=false,failurePolicy=ignore,sideEffects=None,groups=%[1]s.example.com,resources=%[2]ss,verbs=create;update,versions=v1,name=%[2]s.%[1]s.example.com,admissionReviewVersions=v1
`

const kindSource = `package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type KIND struct {
	metav1.TypeMeta   'json:",inline"'
	metav1.ObjectMeta 'json:"metadata,omitempty"'
	Spec              KINDSpec   'json:"spec"'
	Status            KINDStatus 'json:"status,omitzero"'
}

type KINDSpec struct {
	// +kubebuilder:validation:MinLength=1
	Image     string                      'json:"image"'
	Replicas  *int32                      'json:"replicas,omitempty"'
	Env       []corev1.EnvVar             'json:"env,omitempty"'
	Resources corev1.ResourceRequirements 'json:"resources,omitzero"'
}

type KINDStatus struct {
	Conditions []metav1.Condition 'json:"conditions,omitempty"'
}

// +kubebuilder:object:root=true
type KINDList struct {
	metav1.TypeMeta 'json:",inline"'
	metav1.ListMeta 'json:"metadata,omitempty"'
	Items           []KIND 'json:"items"'
}
`

// usage is the time that programs took. Other load on the machine disturbs the processor time less.
type usage struct{ elapsed, processor time.Duration }

func (u usage) String() string { return duration(u.elapsed) + " / " + duration(u.processor) }

// usageOf calls funcs that each run a program to its end.
func usageOf(b *testing.B, runs ...func()) usage {
	ofChildren := func() time.Duration {
		var children syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children))
		return time.Duration(children.Utime.Nano() + children.Stime.Nano())
	}
	u := usage{processor: -ofChildren()}
	for _, run := range runs {
		u.elapsed += timed(run)
	}
	u.processor += ofChildren()
	return u
}

func medianUsage(all []usage) usage {
	var elapsed, processor []time.Duration
	for _, u := range all {
		elapsed, processor = append(elapsed, u.elapsed), append(processor, u.processor)
	}
	return usage{median(elapsed), median(processor)}
}
