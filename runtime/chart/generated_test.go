package chart_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const passwords = `
-- values.yaml --
{host: blog.example.com, greeting: hello, users: [{name: bob}]}
-- templates/_password.tpl --
{{ define "password" }}{{ randAlphaNum 20 }}{{ end }}
-- templates/secret.yaml --
{{- $ca := genCA "authority" 365 }}
{{- $cert := genSignedCert .Values.host nil (list .Values.host) 365 $ca }}
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData:
  {{- if .Values.metrics }}
  metrics: {{ include "password" . | quote }}
  {{- end }}
  # newer
  admin: {{ include "password" . | quote }}
  password: {{ $password | quote }}
  config: "greeting={{ .Values.greeting }} password={{ $password }}"
  sealed: {{ encryptAES "key" $password | quote }}
  derived: {{ uuidv4 | sha256sum | quote }}
  {{- range .Values.users }}
  user-{{ .name }}: {{ randAlphaNum 20 | quote }}
  {{- end }}
  ca.crt: {{ $ca.Cert | quote }}
  tls.crt: {{ $cert.Cert | quote }}
  tls.key: {{ $cert.Key | quote }}
-- templates/server.yaml --
{{ include "server" (include (print .Template.BasePath "/secret.yaml") . | sha256sum) }}
`

func without(data map[string]string, keys ...string) map[string]string {
	data = maps.Clone(data)
	for _, key := range keys {
		delete(data, key)
	}
	return data
}

func verifyCertificate(t *testing.T, data map[string]string, host string) {
	t.Helper()
	pair, err := tls.X509KeyPair([]byte(data["tls.crt"]), []byte(data["tls.key"]))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(data["ca.crt"]))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
	must(t, err)
}

func checksum(o *operator) string {
	return get[appsv1.Deployment](o, "server").Spec.Template.Annotations["checksum"]
}

func TestGeneratedValuesLastThroughRestartsOtherValuesAndANewerChart(t *testing.T) {
	t.Parallel()
	o := start(t, passwords, chart.Options{})
	o.install("")
	first, firstSum := o.secret("keys"), checksum(o)
	verifyCertificate(t, first, "blog.example.com")
	equal(t, "the config", first["config"], "greeting=hello password="+first["password"])

	o.restart()
	o.wroteNothing()

	o.install("{greeting: hi, metrics: true, users: [{name: alice}, {name: bob}]}")
	second := o.secret("keys")
	equal(t, "after other values", without(second, "config", "metrics", "user-alice"), without(first, "config"))
	equal(t, "the config", second["config"], "greeting=hi password="+first["password"])
	if second["metrics"] == second["admin"] || second["user-alice"] == second["user-bob"] || checksum(o) == firstSum {
		t.Errorf("new keys share a value with old ones, or the checksum has not changed: %q", second)
	}

	o.install("{host: shop.example.com}")
	third := o.secret("keys")
	equal(t, "after another host", without(third, "tls.crt", "tls.key"), without(first, "tls.crt", "tls.key"))
	verifyCertificate(t, third, "shop.example.com")

	o.install("{host: shop.example.com, metrics: true}")
	equal(t, "the password of a feature that is on again", o.secret("keys")["metrics"], second["metrics"])

	o.source = files(strings.Replace(passwords, "# newer", "token: {{ randAlphaNum 20 | quote }}\n  other: {{ include \"password\" . | quote }}", 1))
	o.restart()
	fourth := o.secret("keys")
	equal(t, "after a newer chart", without(fourth, "token", "other", "metrics"), third)
	equal(t, "the length of the newer chart's password", len(fourth["token"]), 20)

	owner, err := json.Marshal(get[corev1.PodTemplate](o, ownerName))
	must(t, err)
	for _, public := range []string{string(owner), o.Log()} {
		if strings.Contains(public, first["password"]) {
			t.Errorf("the password is in %s", public)
		}
	}
}

func TestADeletedReleaseSecretComesBackAsItWas(t *testing.T) {
	t.Parallel()
	o := start(t, passwords, chart.Options{})
	o.install("")
	keys, release := o.secret("keys"), o.secret(releaseName)
	o.delete(&corev1.Secret{ObjectMeta: o.meta(releaseName)})
	o.Quiet(t)
	equal(t, "the release", o.secret(releaseName), release)
	equal(t, "the keys", o.secret("keys"), keys)
}

func TestACertificateIsRenewedWhenItIsDue(t *testing.T) {
	t.Parallel()
	o := start(t, passwords, chart.Options{})
	o.install("")
	before := o.secret("keys")
	o.Stop()
	// By then the operator has gone quiet, so only the clock can wake the owner.
	soon := time.Now().Add(5 * time.Second).UTC().Format(time.RFC3339)
	release := get[corev1.Secret](o, releaseName)
	release.Data["release"] = regexp.MustCompile(`"renew":"[^"]+"`).ReplaceAll(release.Data["release"], fmt.Appendf(nil, `"renew":%q`, soon))
	must(t, o.cluster.Client.Update(t.Context(), release))
	o.Manager = o.Restart(t)
	reconciletest.Eventually(t, func() error {
		if o.secret("keys")["ca.crt"] == before["ca.crt"] {
			return errors.New("the authority is not renewed")
		}
		return nil
	})
	after := o.secret("keys")
	verifyCertificate(t, after, "blog.example.com")
	equal(t, "the rest", without(after, "ca.crt", "tls.crt", "tls.key"), without(before, "ca.crt", "tls.crt", "tls.key"))
}

func TestNoPasswordIsUsedBeforeItIsStored(t *testing.T) {
	t.Parallel()
	const archive = `
-- templates/secret.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: a-key, annotations: {helm.sh/hook: pre-install}}, stringData: {key: "{{ randAlpha 9 }}"}}
`
	var broken atomic.Bool
	broken.Store(true)
	o := start(t, archive, chart.Options{}, reconciletest.Intercept(func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if broken.Load() && r.Class == reconciletest.Write && strings.Contains(r.Path, "/secrets") && !strings.HasSuffix(r.Path, "/a-key") {
			return reconciletest.ServerError(), nil
		}
		return send()
	}))
	o.setValues("")
	o.await(releaseName)
	o.Stop()
	must(t, reconciletest.Gone(t.Context(), o.cluster.Client, &corev1.Secret{ObjectMeta: o.meta("a-key")}))
	broken.Store(false)
	o.restart()
	equal(t, "the release has the key", strings.Contains(o.secret(releaseName)["release"], `"`+o.secret("a-key")["key"]+`"`), true)
}

func TestAnObjectThatIsRenderedOnlyWhileItIsMissingStays(t *testing.T) {
	t.Parallel()
	o := start(t, `
-- templates/once.yaml --
{{ if not (lookup "v1" "Secret" .Release.Namespace "once") }}
{apiVersion: v1, kind: Secret, metadata: {name: once}, stringData: {key: "{{ randAlpha 9 }}"}}
{{ end }}
-- templates/install.yaml --
{{ if .Release.IsInstall }}
{apiVersion: v1, kind: Secret, metadata: {name: install, annotations: {helm.sh/hook: pre-install}}, stringData: {key: "{{ randAlpha 9 }}"}}
{{ end }}
`, chart.Options{})
	o.install("")
	once, install := get[corev1.Secret](o, "once"), get[corev1.Secret](o, "install")
	o.Quiet(t)
	o.install("other: values")
	o.restart()
	equal(t, "the Secret behind a lookup", get[corev1.Secret](o, "once"), once)
	equal(t, "the Secret of the install", get[corev1.Secret](o, "install"), install)
}
