package chart_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// open has the two means by which public charts let values do anything.
const open = `
-- values.yaml --
{text: "", extra: []}
-- templates/all.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: text}, data: {text: {{ tpl .Values.text . | quote }}}}
{{- range .Values.extra }}
---
{{ toYaml . }}
{{- end }}
`

func TestWhatATemplateLooksUpWakesTheOwnerAndCostsNothingWhenIdle(t *testing.T) {
	t.Parallel()
	o := start(t, open, chart.Options{})
	o.install(`text: '{{ (lookup "v1" "Secret" .Release.Namespace "input").type }} {{ len (lookup "v1" "ServiceAccount" .Release.Namespace "").items }}'`)
	o.awaitData("text", "text", " 0")
	input := &corev1.Secret{ObjectMeta: o.meta("input")}
	o.create(input)
	o.awaitData("text", "text", "Opaque 0")
	o.create(&corev1.ServiceAccount{ObjectMeta: o.meta("reader")})
	o.awaitData("text", "text", "Opaque 1")
	o.Quiet(t)
	o.delete(input)
	o.awaitData("text", "text", " 1")
}

func TestValuesReachBeyondTheOwnersNamespaceOnlyAsTheOptionsAllow(t *testing.T) {
	t.Parallel()
	o := start(t, open, chart.Options{})
	other := o.cluster.Namespace(t)
	o.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: other, Name: "input"}, Data: map[string]string{"team": "red"}})
	var (
		readOther  = fmt.Sprintf(`text: '{{ (lookup "v1" "ConfigMap" %q "input").data.team }}'`, other)
		writeOther = fmt.Sprintf(`extra: [{apiVersion: v1, kind: ConfigMap, metadata: {name: moved, namespace: %s}}]`, other)
		binding    = fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s, namespace: %[1]s}, `+
			`roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}`, o.namespace)
		needsOther = fmt.Sprintf("needs %q in chart.Options.Namespaces", other)
	)
	o.install("text: before")
	for _, c := range []struct{ values, want string }{
		{readOther, needsOther},
		{writeOther, needsOther},
		{`text: '{{ lookup "v1" "Secret" "" "" }}'`, `needs "*" in chart.Options.Namespaces`},
		{`text: '{{ lookup "v1" "Namespace" .Release.Namespace "default" }}'`, "needs chart.Options.ClusterScoped"},
		{"extra: [" + binding + "]", "needs chart.Options.ClusterScoped"},
		{"extra: [{apiVersion: v1, kind: List, items: [" + binding + "]}]", "needs chart.Options.ClusterScoped"},
		{"extra: [{apiVersion: v1, kind: Secret, metadata: {name: reconciler-gen.release.app.other}}]", "may not write the record of a release"},
		{"extra: [{apiVersion: v1, kind: Secret, metadata: {name: other}, type: helm.sh/release.v1}]", "may not write the record of a release"},
		{"extra: [{apiVersion: v1, kind: Secret, metadata: {name: other}, type: reconciler-gen.dev/release}]", "may not write the record of a release"},
		{"extra: [{apiVersion: later.example.com/v1, kind: Gadget, metadata: {name: gadget}}]", "does not serve Gadget.later.example.com"},
	} {
		o.setValues(c.values)
		o.await(c.want)
	}
	o.awaitData("text", "text", "before")
	must(t, reconciletest.Gone(t.Context(), o.cluster.Client, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: o.namespace}}))

	o.options = chart.Options{Namespaces: []string{other}, ClusterScoped: true}
	o.setValues(readOther + "\n" + strings.TrimSuffix(writeOther, "]") + ", " + binding + "]")
	o.restart()
	o.awaitData("text", "text", "red")
	o.cluster.Kubectl(t, "get", "--namespace", other, "configmap/moved", "clusterrolebinding/"+o.namespace)
}

func TestValuesAreNeverPolicy(t *testing.T) {
	t.Parallel()
	o := start(t, open, chart.Options{})
	o.create(&corev1.ConfigMap{ObjectMeta: o.meta("theirs"), Data: map[string]string{"whose": "theirs"}})
	o.setValues(`extra: [{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, annotations: {reconciler-gen.dev/adopt: "true"}}, data: {whose: ours}}]`)
	o.await("NameTaken")
	o.awaitData("theirs", "whose", "theirs")

	o.install(`extra: [{apiVersion: v1, kind: ConfigMap, metadata: {name: ours, annotations: {argocd.argoproj.io/hook: Skip, reconciler-gen.dev/keep: "true"}}}]`)
	equal(t, "Argo CD's annotation", get[corev1.ConfigMap](o, "ours").Annotations["argocd.argoproj.io/hook"], "Skip")
	o.install("")
	o.awaitGone(&corev1.ConfigMap{ObjectMeta: o.meta("ours")})
}

func definition(group string) string {
	return `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.` + group + `}
spec:
  group: ` + group + `
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`
}

func TestOwnersShareTheDefinitionsInCRDsAndNoneDeletesThem(t *testing.T) {
	t.Parallel()
	group := controlPlane(t).Namespace(t) + ".example.com"
	archive := "-- crds/gadget.yaml --" + definition(group) + `
-- templates/gadget.yaml --
{apiVersion: ` + group + `/v1, kind: Gadget, metadata: {name: "served-{{ .Capabilities.APIVersions.Has "` + group + `/v1/Gadget" }}"}}
`
	operators := []*operator{start(t, archive, chart.Options{}), start(t, archive, chart.Options{})}
	for _, o := range operators {
		o.setValues("")
	}
	for _, o := range operators {
		o.await("Ready=True")
		o.Quiet(t)
		o.cluster.Kubectl(t, "get", "--raw", "/apis/"+group+"/v1/namespaces/"+o.namespace+"/gadgets/served-true")
	}
	for _, o := range operators {
		o.delete(o.owner())
		o.awaitGone(o.owner())
		crd := get[apiextensionsv1.CustomResourceDefinition](o, "gadgets."+group)
		equal(t, "the definition is terminating or owned", crd.DeletionTimestamp != nil || len(crd.OwnerReferences) > 0, false)
	}
}

func TestAKindThatComesToBeServedWakesAChartThatAsksForIt(t *testing.T) {
	t.Parallel()
	group := controlPlane(t).Namespace(t) + ".example.com"
	o := start(t, `
-- templates/text.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: text}, data: {text: "{{ .Capabilities.APIVersions.Has "`+group+`/v1" }} {{ .Capabilities.KubeVersion.Major }}"}}
`, chart.Options{})
	o.install("")
	o.awaitData("text", "text", "false 1")
	install := o.cluster.KubectlCommand(t.Context(), "create", "--filename", "-")
	install.Stdin = strings.NewReader(definition(group))
	must(t, install.Run())
	o.awaitData("text", "text", "true 1")
}

func TestAnErrorPrunesNothingAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	o := start(t, open, chart.Options{})
	o.create(&corev1.Secret{ObjectMeta: o.meta("login"), StringData: map[string]string{"key": "opensesame"}})
	o.install("extra: [{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}]")
	o.setValues(`text: '{{ $key := (lookup "v1" "Secret" .Release.Namespace "login").data.key }}{{ fail (print "bad key " $key " " (b64dec $key)) }}'`)
	equal(t, "the message", o.await("bad key"), "chart app: execution error at (app/templates/all.yaml:1): bad key (withheld) (withheld)")
	o.Quiet(t)
	get[corev1.ConfigMap](o, "extra")
}
