package apply_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestHookPolicyWithoutAHookIsNamed(t *testing.T) {
	o := start(t)
	_, err := o.try(apply.HookKey("1", job("a", "a:1")), apply.HookDelete(job("b", "b:1"), apply.HookSucceeded))
	mentions(t, err, "HookKey has no effect without Hook", "HookDelete has no effect without Hook")
	equal(t, "writes", o.Requests(reconciletest.Write), nil)
}

func TestOptionForAKindUnderTheWrongGroupIsNamed(t *testing.T) {
	t.Parallel()
	healthy := func(*unstructured.Unstructured) (apply.Health, string) { return apply.Healthy, "" }
	declining := func(context.Context, client.Object, client.Object) (bool, error) { return false, nil }
	for option, set := range map[string]func(*apply.Options){
		"Health": func(o *apply.Options) {
			o.Health = map[schema.GroupKind]apply.HealthFunc{{Kind: "Deployment"}: healthy}
		},
		"Updaters": func(o *apply.Options) {
			o.Updaters = map[schema.GroupKind]apply.Updater{{Group: "apps/v1", Kind: "Deployment"}: declining}
		},
		"WatchStatus": func(o *apply.Options) { o.WatchStatus = []schema.GroupKind{{Group: "apps", Kind: "deployment"}} },
	} {
		t.Run(option, func(t *testing.T) {
			o := start(t, func(o *operator) { set(&o.options) })
			_, err := o.try(deployment("web"))
			mentions(t, err, "Options."+option, `{Group: "apps", Kind: "Deployment"}`)
		})
	}
}

func TestOwnerFromAnotherClusterIsNamed(t *testing.T) {
	o := start(t)
	elsewhere := reconciletest.Start(t, controlPlaneOptions).Client
	must(t, elsewhere.Create(t.Context(), namespace(o.namespace)))
	for _, name := range []string{"stranger", o.owner.Name} {
		owner := in(o.namespace, widget(name))
		must(t, elsewhere.Create(t.Context(), owner))
		_, err := o.applier.Apply(t.Context(), owner, configMap("c"))
		mentions(t, err, "another cluster")
		equal(t, "written", exists(o, configMap("c")), false)
	}
}

func TestInvalidServiceRunsTheSyncFailHook(t *testing.T) {
	o := start(t)
	invalid := edited(service("web"), func(s *corev1.Service) { s.Spec.Ports[0].Port = 70000 })
	result, err := o.try(invalid, apply.Hook(apply.SyncFail, job("alert", "a:1")))
	mentions(t, err, "spec.ports[0].port")
	did(t, result, "Refused Service web", "Created Job alert")
}
