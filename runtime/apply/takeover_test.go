package apply_test

import (
	"maps"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func succeedsOther(o *operator) { o.options.PreviousManagers = []string{"other"} }

func TestObjectIsTakenOverOnce(t *testing.T) {
	o := start(t, succeedsOther)
	create(o, edited(controlledBy(o.owner, configMap("c", "k", "v", "old", "x")), func(c *corev1.ConfigMap) { c.Finalizers = []string{"example.com/early"} }))
	o.apply(configMap("c", "k", "v"))
	equal(t, "data", get(o, configMap("c")).Data, map[string]string{"k": "v"})

	o.patch(configMap("c"), `{"metadata":{"finalizers":["example.com/early","example.com/late"],"labels":{"theirs":"x"}}}`)
	o.rests(configMap("c", "k", "v"))
	o.restart()
	o.apply(configMap("c", "k", "2"))
	c := get(o, configMap("c"))
	equal(t, "finalizers and label", append(c.Finalizers, c.Labels["theirs"]), []string{"example.com/early", "example.com/late", "x"})
}

func TestPreviousManagerThatIsNamedLaterIsStillTakenOver(t *testing.T) {
	o := start(t)
	create(o, controlledBy(o.owner, configMap("c", "k", "v", "old", "x")))
	o.apply(configMap("c", "k", "v"))
	succeedsOther(o)
	o.restart()
	o.apply(configMap("c", "k", "v"))
	equal(t, "data", get(o, configMap("c")).Data, map[string]string{"k": "v"})
	o.rests(configMap("c", "k", "v"))
}

func TestPlanShowsWhatATakeOverRemoves(t *testing.T) {
	o := start(t, succeedsOther)
	create(o, controlledBy(o.owner, secret("s", "user", "u", "password", "p")))
	create(o, controlledBy(o.owner, deployment("web", replicas(3), func(d *appsv1.Deployment) { d.Spec.Template.Annotations = map[string]string{"old": "x"} })))
	set := []client.Object{secret("s", "user", "u"), deployment("web")}

	plan, err := o.applier.Plan(t.Context(), o.owner, set...)
	must(t, err)
	contains(t, plan.String(), "data.password: (hidden) -> (removed)", `spec.template.metadata.annotations.old: "x" -> (removed)`)
	o.apply(set...)
}

func TestPolicyThatTakesOrDestroysNeedsAHelper(t *testing.T) {
	o := start(t)
	theirs := create(o, service("web"))
	stolen := apply.Adopt(service("elsewhere")).Annotations["reconciler-gen.dev/explicit"]
	for _, test := range []struct{ key, value, explicit, helper string }{
		{"adopt", "true", "", "apply.Adopt"},
		{"adopt", "true", "reconciler-gen.dev/adopt", "apply.Adopt"},
		{"disposable", "true", stolen, "apply.Disposable"},
		{"recreate", "True", "", "apply.Recreate"},
		{"hook", "PreSync", "", "apply.Hook"},
	} {
		fromSpec := map[string]string{"reconciler-gen.dev/" + test.key: test.value, "reconciler-gen.dev/explicit": test.explicit}
		plain := edited(service("web"), func(s *corev1.Service) { s.Annotations = maps.Clone(fromSpec) })
		for _, web := range []client.Object{plain, apply.Wave(1, plain.DeepCopy())} {
			_, err := o.try(web)
			mentions(t, err, "Service", "web", test.helper)
			equal(t, "writes", o.Requests(reconciletest.Write), nil)
		}
	}
	equal(t, "their Service", get(o, theirs), theirs)

	adopting := decode(t, `{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {reconciler-gen.dev/adopt: "true"}}, spec: {ports: [{port: 80}]}}`)
	did(t, o.apply(adopting...), "Updated Service web")
}

func TestSetTakesBackWhatItReleased(t *testing.T) {
	o := start(t)
	set := []client.Object{claim("data"), apply.Keep(configMap("kept")), apply.Keep(configMap("passed-on")), configMap("stays")}
	o.apply(set...)
	o.apply(set[3])
	_, err := o.applier.Apply(t.Context(), create(o, widget("rival")), apply.Adopt(configMap("passed-on")))
	must(t, err)

	did(t, o.apply(set[0], set[1], set[3]), "Updated PersistentVolumeClaim data", "Updated ConfigMap kept")
	o.rests(set[0], set[1], set[3])
	_, err = o.try(set...)
	mentions(t, err, "passed-on", "rival")
}
