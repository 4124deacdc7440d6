package apply_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestOwnersAnnotationsInAPodTemplateChangeNothing(t *testing.T) {
	t.Parallel()
	for name, annotations := range map[string]string{"with none of its own": `null`, "with one of its own": `{"team":"a"}`} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.patch(o.owner, `{"metadata":{"annotations":`+annotations+`}}`)
			set := func() []client.Object {
				copied := get(o, o.owner).Annotations
				hook, web, nested := migration("m:1"), deployment("web"), custom("example.com", "Widget", "nested")
				hook.Spec.Template.Annotations, web.Spec.Template.Annotations = copied, copied
				if copied != nil {
					nested.Object["spec"] = map[string]any{"pods": []any{map[string]any{"metadata": map[string]any{"annotations": copied}}}}
				} else {
					nested.Object["spec"] = map[string]any{"pods": []any{map[string]any{"metadata": map[string]any{}}}}
				}
				return []client.Object{hook, web, nested}
			}
			did(t, o.apply(set()...), "Created Job migrate", "Waiting Deployment web", "Waiting Widget nested")
			o.complete(migration(""))
			did(t, o.apply(set()...), "Created Deployment web", "Created Widget nested")

			o.patch(o.owner, `{"metadata":{"annotations":{"reconciler-gen.dev/retry":"1"}}}`)
			did(t, o.apply(set()...))
			o.restart()
			did(t, o.apply(set()...))
			equal(t, "the pods' annotations", get(o, deployment("web")).Spec.Template.Annotations["team"] != "", annotations != "null")
			for _, obj := range untyped(t, set()...) {
				spec := fmt.Sprint(get(o, obj).(*unstructured.Unstructured).Object["spec"])
				equal(t, "bookkeeping in "+spec, strings.Contains(spec, "reconciler-gen.dev"), false)
			}
		})
	}
}

func TestFreeFormValuesAreStoredAsKubectlStoresThem(t *testing.T) {
	o := start(t)
	const manifest = `{apiVersion: example.com/v1, kind: Widget, metadata: {name: %s}, spec: {values: {
		resources: {cpu: null}, ports: [{protocol: ""}], metadata: {labels: {}, annotations: {}}, list: [null], none: []}}}`
	ours, theirs := decode(t, fmt.Sprintf(manifest, "ours"))[0], decode(t, fmt.Sprintf(manifest, "theirs"))[0]
	kubectl := o.cluster.KubectlCommand(t.Context(), "apply", "--server-side", "-n", o.namespace, "-f", "-")
	kubectl.Stdin = strings.NewReader("---\n" + fmt.Sprintf(manifest, "theirs"))
	if output, err := kubectl.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	o.apply(ours)
	equal(t, "spec", authored(t, get(o, ours))["spec"], authored(t, get(o, theirs))["spec"])
	o.restart()
	did(t, o.apply(ours))
	o.patch(ours, `{"spec":{"values":{"resources":{"cpu":"1"},"ports":[{"protocol":"UDP"}]}}}`)
	did(t, o.apply(ours), "Updated Widget ours")
	equal(t, "spec after a repair", authored(t, get(o, ours))["spec"], authored(t, get(o, theirs))["spec"])
}

func TestMapOrListOfACustomKindBecomesEmptyAndNotNull(t *testing.T) {
	o := startBare(t)
	o.installGizmos()
	for kind, specs := range map[string][2]string{
		"Gizmo":  {`{bucket: {name: a}, tags: [a], ports: [{port: 1}]}`, `{bucket: {}, tags: [], ports: [], class: small}`},
		"Widget": {`{values: {a: {b: 1}, c: 1}}`, `{values: {a: {}, c: 2}}`},
	} {
		const manifest = `{apiVersion: example.com/v1, kind: %s, metadata: {name: emptied}, spec: %s}`
		full, emptied := decode(t, fmt.Sprintf(manifest, kind, specs[0]))[0], decode(t, fmt.Sprintf(manifest, kind, specs[1]))[0]
		o.apply(full)
		did(t, o.apply(emptied), "Updated "+kind+" emptied")
		equal(t, "spec", authored(t, get(o, emptied))["spec"], authored(t, emptied)["spec"])
		o.restart()
		did(t, o.apply(emptied))
	}
}

func TestEmptyMapThatWasReplacedByTextIsRepaired(t *testing.T) {
	o := start(t)
	obj := decode(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {values: {}}}`)[0]
	o.apply(obj)
	o.patch(obj, `{"spec":{"values":"text"}}`)
	o.apply(obj)
	equal(t, "spec", authored(t, get(o, obj))["spec"], authored(t, obj)["spec"])
}

func TestItemInAListThatWeSendEmptyIsNoDrift(t *testing.T) {
	o := startBare(t)
	o.installGizmos()
	obj := decode(t, `{apiVersion: example.com/v1, kind: Gizmo, metadata: {name: g}, spec: {tags: []}}`)[0]
	o.apply(obj)
	o.patch(obj, `{"spec":{"tags":["theirs"]}}`)
	did(t, o.apply(obj))
}
