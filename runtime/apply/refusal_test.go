package apply_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// startBare is for objects that would upset Kubernetes' controllers, as an APIService that is not available does.
func startBare(t *testing.T) *operator {
	t.Helper()
	t.Parallel()
	o := newOperator(t, withoutControllers(t))
	o.run()
	return o
}

// isRetried asserts that the loop's pass fails over word, and succeeds after mend with nothing to wake it.
func (o *operator) isRetried(obj client.Object, word string, mend func()) {
	o.t.Helper()
	err := o.follow(obj).Err
	mentions(o.t, err, word)
	equal(o.t, "terminal", terminal(err), false)
	mend()
	o.eventually("the pass succeeds", func() bool { return o.latest().Err == nil })
}

func TestRefusalByTheSchemaOfADefinitionIsRetried(t *testing.T) {
	o := startBare(t)
	crd := definition(o.namespace+".k8s.io", "Gadget")
	crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved"}
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Required = []string{"extra"}
	gadget := custom(crd.Spec.Group, "Gadget", "g")
	o.install(crd, edited(gadget.DeepCopy(), func(g *unstructured.Unstructured) { g.Object["extra"] = "" }))
	o.isRetried(gadget, "extra: Required", func() {
		update(o, crd, func(crd *apiextensionsv1.CustomResourceDefinition) {
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Required = nil
		})
	})
}

// serverIsAtLeast reports whether the tests run against this minor version of Kubernetes 1, or a later one.
func serverIsAtLeast(t testing.TB, minor uint) bool {
	info, err := discovery.NewDiscoveryClientForConfigOrDie(controlPlane(t).Config).ServerVersion()
	must(t, err)
	return version.MustParseGeneric(info.GitVersion).Minor() >= minor
}

func TestRefusalByAMutatingPolicyIsRetried(t *testing.T) {
	t.Parallel()
	if !serverIsAtLeast(t, 34) {
		t.Skip("MutatingAdmissionPolicy is beta from Kubernetes 1.34")
	}
	options := controlPlaneOptions
	options.APIServerFlags = map[string]string{"feature-gates": "MutatingAdmissionPolicy=true", "runtime-config": "admissionregistration.k8s.io/v1beta1=true"}
	o := newOperator(t, reconciletest.Start(t, options))
	o.run()
	policy := decode(t, strings.ReplaceAll(`
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: NAME}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NAME}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: '[JSONPatch{op: "add", path: "/data/copy", value: object.data.absent}]'}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME}`, "NAME", o.namespace))
	create(o, policy[0])
	create(o, policy[1])
	o.eventually("the policy refuses", func() bool { return apierrors.IsInvalid(o.dryCreate(configMap("probe", "k", "v"))) })
	o.isRetried(configMap("c", "k", "v"), "policy", func() { o.delete(policy[1]) })
}

func TestRefusalOverStoredVersionsIsRetried(t *testing.T) {
	o := startBare(t)
	version := func(name string) *apiextensionsv1.CustomResourceDefinition {
		crd := definition(o.group(), "Gadget")
		crd.Spec.Versions[0].Name = name
		return crd
	}
	both := version("v2")
	both.Spec.Versions = append(both.Spec.Versions, version("v1").Spec.Versions...)
	both.Spec.Versions[1].Storage = false
	for _, crd := range []client.Object{version("v1"), both} {
		_, err := o.unplanned(crd)
		must(t, err)
	}
	o.isRetried(version("v2"), "storedVersions", func() { o.setStatus(both, `{"status":{"storedVersions":["v2"]}}`) })
}

func TestObjectThatFillsItsQuotaIsRecreated(t *testing.T) {
	o := start(t)
	quota := &corev1.ResourceQuota{ObjectMeta: named("quota"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"configmaps": resource.MustParse("1")}}}
	count := func(hard, used int) { // No quota controller runs.
		o.setStatus(quota, fmt.Sprintf(`{"status":{"hard":{"configmaps":"%d"},"used":{"configmaps":"%d"}}}`, hard, used))
		o.eventually("the quota holds", func() bool {
			err := o.dryCreate(configMap("probe"))
			return err == nil && used < hard || strings.Contains(fmt.Sprint(err), fmt.Sprint("limited: configmaps=", hard))
		})
	}
	o.apply(frozen(configMap("c", "k", "1")))
	create(o, quota)

	count(0, 1)
	_, err := o.try(frozen(configMap("c", "k", "2")))
	mentions(t, err, "exceeded quota")
	equal(t, "data, where the successor would not fit", get(o, configMap("c")).Data["k"], "1")

	count(1, 1)
	o.follow(frozen(configMap("c", "k", "2")))
	o.awaitGone(configMap("c"))
	count(1, 0)
	o.awaitReady()
	equal(t, "data", get(o, configMap("c")).Data["k"], "2")
}

func TestServiceThatHoldsItsFixedNodePortIsRecreated(t *testing.T) {
	o := start(t)
	withClass := func(class string) *corev1.Service {
		s := service("web")
		s.Spec.Type, s.Spec.LoadBalancerClass, s.Spec.Ports[0].NodePort = corev1.ServiceTypeLoadBalancer, &class, 30007
		return apply.Recreate(s)
	}
	o.apply(withClass("example.com/a"))
	t.Cleanup(func() { _ = o.other.Delete(context.WithoutCancel(t.Context()), o.blank(service("web"))) })
	result, err := o.unplanned(withClass("example.com/b")) // A plan cannot know that the successor gets an address.
	must(t, err)
	did(t, result, "Recreated Service web")
	equal(t, "node port", get(o, service("web")).Spec.Ports[0].NodePort, 30007)
}

func TestTransitionRuleAtTheRootOfASchemaRecreates(t *testing.T) {
	o := start(t)
	crd := definition(o.group(), "Gadget")
	crd.Spec.Versions[0].Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{
		Type: "object", XValidations: apiextensionsv1.ValidationRules{{Rule: "self.spec.size == oldSelf.spec.size", Message: "size is fixed"}},
		Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": {Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"size": {Type: "integer"}}}},
	}
	o.install(crd, o.gadget("v1", "probe", 1))
	o.apply(o.gadget("v1", "g", 1))
	_, err := o.try(o.gadget("v1", "g", 2))
	mentions(t, err, "size is fixed")
	did(t, o.apply(apply.Recreate(o.gadget("v1", "g", 2))), "Recreated Gadget g")
}
