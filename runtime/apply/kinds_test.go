package apply_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func (o *operator) group() string { return o.namespace + ".example.com" }

func TestResourceItsDefinitionAndItsNamespaceInOneSet(t *testing.T) {
	o := start(t)
	home := namespace(o.namespace + "-home")
	gadget := in(home.Name, custom(o.group(), "Gadget", "g"))
	set := []client.Object{gadget, definition(o.group(), "Gadget"), home, in(home.Name, configMap("c"))}

	did(t, o.apply(set...), "Created CustomResourceDefinition gadgets."+o.group(), "Created Namespace "+home.Name, "Created ConfigMap c", "Waiting Gadget g")
	o.follow(set...)
	o.awaitReady()
	o.Quiet(t)
	o.survive(gadget)
}

func TestUnknownKindIsAnErrorThatIsRetried(t *testing.T) {
	o := start(t)
	_, err := o.try(configMap("a"), custom(o.group(), "Gadget", "g"))
	mentions(t, err, "Gadget g", "apply.Optional")
	equal(t, "no match, terminal, written", []bool{meta.IsNoMatchError(err), terminal(err), exists(o, configMap("a"))}, []bool{true, false, false})
}

func TestOptionalKindComesAndGoes(t *testing.T) {
	o := start(t)
	gadget, crd := apply.Optional(custom(o.group(), "Gadget", "g")), definition(o.group(), "Gadget")
	result := o.follow(configMap("a"), gadget)
	did(t, result, "Created ConfigMap a", "Skipped Gadget g")
	equal(t, "condition", result.Condition().Status, "True")
	o.Quiet(t)

	create(o, crd)
	o.eventually("the object follows its definition", func() bool { return o.latest().Objects[1].Action != apply.Skipped })
	o.survive(gadget)

	o.delete(crd)
	o.awaitGone(crd)
	o.eventually("it is skipped again", func() bool { return o.latest().Err == nil && o.latest().Objects[1].Action == apply.Skipped })
}

func TestTeardownEndsAfterAChildsDefinitionIsRemoved(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*operator){"while running": func(*operator) {}, "after a restart": (*operator).restart} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			crd := create(o, definition(o.group(), "Gadget"))
			reconciletest.Eventually(t, func() error { return o.follow(custom(o.group(), "Gadget", "g"), clusterRole(o.namespace)).Err })
			o.Quiet(t)
			o.delete(crd)
			o.awaitGone(crd)
			between(o)

			o.delete(o.owner)
			o.awaitGone(o.owner, clusterRole(o.namespace))
		})
	}
}

func TestMissingRightsAreNamed(t *testing.T) {
	t.Parallel()
	verbs := []string{"list", "watch", "create", "patch"}
	for i, missing := range verbs {
		t.Run(missing, func(t *testing.T) {
			granted := append([]string{"get", "delete"}, slices.Delete(slices.Clone(verbs), i, i+1)...)
			o := start(t, restricted(allow("", "configmaps", granted...)))
			o.follow(configMap("a"))
			o.eventually("the pass fails", func() bool { return o.latest().Err != nil })
			mentions(t, o.latest().Err, missing, "configmaps")

			role := get(o, clusterRole(o.namespace))
			role.Rules = append(role.Rules, allow("", "configmaps", missing))
			must(t, o.other.Update(t.Context(), role))
			o.awaitReady()
		})
	}
}

func TestDocumentedRightsSuffice(t *testing.T) {
	o := start(t, restricted(allow("", "configmaps", "get", "list", "watch", "create", "patch", "update", "delete")))
	far := in(o.cluster.Namespace(t), configMap("far"))
	o.apply(frozen(configMap("a", "k", "1")), configMap("b"), apply.Keep(configMap("c")), far)
	did(t, o.apply(frozen(configMap("a", "k", "2")), far), "Recreated ConfigMap a", "Deleted ConfigMap b", "Released ConfigMap c")
	o.delete(o.owner)
	o.awaitGone(o.owner, far)
}
