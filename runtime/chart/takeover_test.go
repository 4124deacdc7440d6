package chart_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const inherited = passwords + everyHook + `
-- templates/optional.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: optional}, data: { {{ if .Values.optional }}key: value{{ end }} }}
`

// installAsHelm leaves what "helm install" does, with Helm's own engine and its type for a release.
// hack/charts takes over from the program itself.
func installAsHelm(o *operator, source, valuesYAML, status string) {
	o.Helper()
	values, err := valuesOf(valuesYAML)
	must(o.T, err)
	installValuesAsHelm(o, source, values, status)
}

func installValuesAsHelm(o *operator, source string, values map[string]any, status string) {
	o.Helper()
	var buffered []*archive.BufferedFile
	for name, file := range files(source) {
		buffered = append(buffered, &archive.BufferedFile{Name: name, Data: file.Data})
	}
	var err error
	rel := &release.Release{Name: ownerName, Namespace: o.namespace, Version: 1, Config: values, Info: &release.Info{LastDeployed: time.Now()}}
	rel.Chart, err = loader.LoadFiles(buffered)
	must(o.T, err)
	scope, err := valuesutil.ToRenderValues(rel.Chart, values, common.ReleaseOptions{Name: rel.Name, Namespace: rel.Namespace, Revision: 1, IsInstall: true}, nil)
	must(o.T, err)
	rendered, err := engine.Engine{}.RenderWithContext(o.Context(), rel.Chart, scope)
	must(o.T, err)
	hooks, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	must(o.T, err)
	for _, manifest := range manifests {
		rel.Manifest += "---\n" + manifest.Content + "\n"
	}
	rel.Hooks = hooks
	toApply := rel.Manifest
	for _, hook := range hooks {
		if strings.HasSuffix(hook.Name, "-install") {
			toApply += "---\n" + hook.Manifest + "\n"
		}
	}
	kubectl := o.cluster.KubectlCommand(o.Context(), "apply", "--server-side", "--field-manager", "helm", "--namespace", o.namespace, "--filename", "-")
	kubectl.Stdin = strings.NewReader(toApply)
	if output, err := kubectl.CombinedOutput(); err != nil {
		o.Fatalf("%v: %s", err, output)
	}
	o.ran("pre-install", "post-install")

	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	must(o.T, json.NewEncoder(zipper).Encode(rel))
	must(o.T, zipper.Close())
	stored := &corev1.Secret{ObjectMeta: o.meta("sh.helm.release.v1.blog.v1"), Type: "helm.sh/release.v1"}
	stored.Labels = map[string]string{"owner": "helm", "name": ownerName, "version": "1", "status": status}
	stored.StringData = map[string]string{"release": base64.StdEncoding.EncodeToString(zipped.Bytes())}
	must(o.T, o.cluster.Client.Create(o.Context(), stored, client.FieldOwner("helm")))
}

func TestAReleaseOfHelmsIsTakenOverWithNothingRestartedOrMadeAnew(t *testing.T) {
	t.Parallel()
	o := start(t, inherited, chart.Options{TakeOver: true})
	installAsHelm(o, inherited, "optional: true", "deployed")
	helms, pods := o.secret("keys"), get[appsv1.Deployment](o, "server").Spec.Template

	o.install("optional: true")
	o.awaitGone(&corev1.Secret{ObjectMeta: o.meta("sh.helm.release.v1.blog.v1")})
	o.Quiet(t)
	o.restart()
	o.wroteNothing()
	o.ran()
	equal(t, "the keys", o.secret("keys"), helms)
	equal(t, "the pods", get[appsv1.Deployment](o, "server").Spec.Template, pods)

	o.install("greeting: hi")
	o.ran("pre-upgrade", "post-upgrade")
	changed := o.secret("keys")
	equal(t, "the keys after other values", without(changed, "config"), without(helms, "config"))
	equal(t, "the config", changed["config"], "greeting=hi password="+helms["password"])
	equal(t, "the pods restart", checksum(o) != pods.Annotations["checksum"], true)
	equal(t, "a field that only Helm had set", get[corev1.ConfigMap](o, "optional").Data["key"], "")

	o.install("host: shop.example.com")
	verifyCertificate(t, o.secret("keys"), "shop.example.com")
	equal(t, "the keys after another host", without(o.secret("keys"), "ca.crt", "tls.crt", "tls.key"), without(helms, "ca.crt", "tls.crt", "tls.key"))
}

func TestATakeOverWithOtherValuesIsAnUpgrade(t *testing.T) {
	t.Parallel()
	o := start(t, inherited, chart.Options{TakeOver: true})
	installAsHelm(o, inherited, "", "deployed")
	helms := o.secret("keys")
	o.install("greeting: hi")
	o.Quiet(t)
	o.ran("pre-upgrade", "post-upgrade")
	equal(t, "the keys", without(o.secret("keys"), "config"), without(helms, "config"))
	o.awaitData("state", "release", "blog 2 install=false upgrade=true")
}

func TestATakeOverSurvivesTheLossOfAnyWrite(t *testing.T) {
	t.Parallel()
	const small = everyHook + `
-- templates/secret.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {key: "{{ randAlpha 9 }}"}}
`
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		o := start(t, small, chart.Options{TakeOver: true}, fault)
		installAsHelm(o, small, "", "deployed")
		helms := o.secret("keys")
		o.install("")
		o.awaitGone(&corev1.Secret{ObjectMeta: o.meta("sh.helm.release.v1.blog.v1")})
		equal(t, "the keys", o.secret("keys"), helms)
		o.ran()
	})
}

func TestAReleaseOfHelmsIsLeftAloneUnlessItCanBeTakenOver(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		takeOver       bool
		source, status string
	}{
		"set chart.Options.TakeOver":    {false, inherited, "deployed"},
		"its status is pending-upgrade": {true, inherited, "pending-upgrade"},
		"it is of the chart other":      {true, inherited + "-- Chart.yaml --\n{apiVersion: v2, name: other, version: 1.0.0}", "deployed"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			o := start(t, inherited, chart.Options{TakeOver: c.takeOver})
			installAsHelm(o, c.source, "", c.status)
			o.setValues("")
			o.await(want)
			o.wroteNothing()
		})
	}
}

func TestAnEditedReleaseSecretTakesNothingOverWithoutTheOption(t *testing.T) {
	t.Parallel()
	o := start(t, open, chart.Options{})
	o.create(&corev1.ConfigMap{ObjectMeta: o.meta("theirs")})
	o.install("")
	o.Stop()
	stored := get[corev1.Secret](o, releaseName)
	stored.Data["release"] = append([]byte(`{"inherited":{"objects":["ConfigMap `+o.namespace+`/theirs"]},`), stored.Data["release"][1:]...)
	must(t, o.cluster.Client.Update(t.Context(), stored))
	o.setValues("extra: [{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}]")
	o.Manager = o.Restart(t)
	o.await("NameTaken")

	o.options.TakeOver = true
	o.restart()
}

func TestATakeOverKeepsAValueThatTemplatesHaveChangedInEveryField(t *testing.T) {
	t.Parallel()
	for _, filter := range []string{"lower", "sha256sum"} {
		t.Run(filter, func(t *testing.T) {
			t.Parallel()
			archive := everyHook + keys(`{{ $p := randAlphaNum 20 | `+filter+` }}; password: "{{ $p }}"; `+
				`url: "db://app:{{ $p }}@{{ .Values.host }}"; {{ if .Values.copy }}; copy: "{{ $p }}"; {{ end }}`)
			o := start(t, archive, chart.Options{TakeOver: true})
			installAsHelm(o, archive, "host: first", "deployed")
			helms := o.secret("keys")["password"]
			o.install("host: first")
			o.restart()
			o.install("{host: second, copy: true}")
			equal(t, "the keys", o.secret("keys"), map[string]string{"password": helms, "copy": helms, "url": "db://app:" + helms + "@second"})
		})
	}
}

func TestATakeOverKeepsTheNumbersThatWereIntegersToHelm(t *testing.T) {
	t.Parallel()
	archive := everyHook + keys(`set: "{{ .Values.set }}"; fromFile: "{{ .Values.fromFile }}"; text: "{{ .Values.text }}"`)
	o := start(t, archive, chart.Options{TakeOver: true})
	installValuesAsHelm(o, archive, map[string]any{"set": int64(10485760), "fromFile": 10485760.0}, "deployed")
	o.install("{set: 10485760, fromFile: 10485760}")
	equal(t, "the numbers", o.secret("keys"), map[string]string{"set": "10485760", "fromFile": "1.048576e+07", "text": ""})
	o.restart()
	o.install("{set: 20971520, fromFile: 1}")
	equal(t, "a later number", o.secret("keys")["set"], "20971520")
}

func TestATakeOverThatWouldChangeAFieldIsRefused(t *testing.T) {
	t.Parallel()
	o := start(t, everyHook+keys("size: small"), chart.Options{TakeOver: true})
	installAsHelm(o, everyHook+keys("size: large"), "", "deployed")
	o.setValues("")
	o.await("does not render Helm's manifest, at Secret " + o.namespace + " keys /stringData/size")
	o.wroteNothing()
}

func TestHelmsHistoryIsDeletedAlsoWhenTheReleaseHasData(t *testing.T) {
	t.Parallel()
	archive := everyHook + keys(readPassword) + claim
	o := start(t, archive, chart.Options{TakeOver: true})
	installAsHelm(o, archive, "", "deployed")
	o.install("")
	o.awaitGone(&corev1.Secret{ObjectMeta: o.meta("sh.helm.release.v1.blog.v1")})
}
