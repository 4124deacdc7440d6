package chart_test

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const everyHook = `
-- templates/hooks.yaml --
{{- range list "pre-install" "post-install" "pre-upgrade" "post-upgrade" "pre-delete" "post-delete" "pre-rollback" "test" "misspelt" }}
---
{{ include "hook" (list . .) }}
{{- end }}
-- templates/state.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: state}
data: {release: "{{ .Release.Name }} {{ .Release.Revision }} install={{ .Release.IsInstall }} upgrade={{ .Release.IsUpgrade }}"}
`

func TestEachHookRunsOnceAtItsOwnStepOfAReleasesLife(t *testing.T) {
	t.Parallel()
	o := start(t, everyHook, chart.Options{})
	for range 2 {
		o.install("size: 1")
		o.restart()
		o.wroteNothing()
		o.ran("pre-install", "post-install")
		o.awaitData("state", "release", "blog 1 install=true upgrade=false")

		o.install("{ size: 1.0 }")
		o.install("size: 2")
		o.ran("pre-upgrade", "post-upgrade")
		o.awaitData("state", "release", "blog 2 install=false upgrade=true")

		o.delete(o.owner())
		o.awaitGone(o.owner())
		o.ran("pre-delete", "post-delete")
		o.last.Store(nil)
	}
}

func TestANewerChartRunsTheUpgradeHooksAndNoInstallHookOfAnotherName(t *testing.T) {
	t.Parallel()
	const versioned = `
-- templates/hooks.yaml --
{{ include "hook" (list (print "seed-" .Chart.Version) "post-install") }}
---
{{ include "hook" (list "migrate" "pre-install,pre-upgrade") }}
`
	o := start(t, versioned, chart.Options{})
	o.install("")
	o.ran("migrate", "seed-1.0.0")
	o.source = files(versioned + "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.1.0}")
	o.restart()
	o.ran("migrate")
}

func TestAHooksSecretFollowsTheValues(t *testing.T) {
	t.Parallel()
	o := start(t, `
-- templates/secret.yaml --
apiVersion: v1
kind: Secret
metadata:
  name: login
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/resource-policy: keep, helm.sh/hook-delete-policy: before-hook-creation}
stringData: {user: {{ .Values.user }}}
`, chart.Options{})
	o.install("user: alice")
	o.install("user: bob")
	equal(t, "the user", o.secret("login")["user"], "bob")
}

func TestHooksWaitOnlyForJobsAndRunOneAfterTheOther(t *testing.T) {
	t.Parallel()
	o := start(t, `
-- templates/all.yaml --
{{ include "hook" (list "b-seed" "post-install") }}
---
{{ include "hook" (list "a-migrate" "post-install") }}
---
{{ include "server" "" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: soon}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`, chart.Options{})
	o.nodes.Hold(reconciletest.Named("data"))
	startServer, migrate := o.nodes.Hold(reconciletest.Named("server")), o.nodes.Hold(reconciletest.Named("a-migrate"))
	o.setValues("")
	o.ran("a-migrate")
	o.Quiet(t)
	o.ran()
	migrate()
	o.ran("b-seed")
	startServer()
	o.await("Ready=True")
}

func TestAFailedDeleteHookKeepsTheOwnerAndItsObjects(t *testing.T) {
	t.Parallel()
	o := start(t, everyHook+"-- templates/server.yaml --\n{{ include \"server\" \"\" }}", chart.Options{})
	o.install("")
	o.ran("pre-install", "post-install")
	o.nodes.Fail(reconciletest.Named("pre-delete"))
	o.delete(o.owner())
	o.ran("pre-delete")
	reconciletest.Eventually(t, func() error {
		if !strings.Contains(o.Log(), "skip-delete-hooks") {
			return errors.New("the log does not say how to skip the hook")
		}
		return nil
	})
	get[appsv1.Deployment](o, "server")
	get[corev1.Secret](o, releaseName)

	o.cluster.Kubectl(t, "annotate", "--namespace", o.namespace, "podtemplate/"+ownerName, "reconciler-gen.dev/skip-delete-hooks=true")
	o.awaitGone(o.owner())
	o.ran()
}

func TestValuesThatDoNotRenderDoNotHoldUpADeletion(t *testing.T) {
	t.Parallel()
	const broken = "text: '{{ fail `it is broken` }}'"
	const waved = "-- templates/job.yaml --\n{{ include `hook` (list `a` `pre-install`) }}\n---\n{{ include `hook` (list `b` `pre-install`) }}"
	withHooks, without := start(t, open+everyHook, chart.Options{}), start(t, open+waved, chart.Options{})
	for _, o := range []*operator{withHooks, without} {
		o.install("")
		o.setValues(broken)
		o.await("it is broken")
	}
	without.Manager = without.Restart(t)
	for _, o := range []*operator{withHooks, without} {
		o.delete(o.owner())
		o.awaitGone(o.owner())
	}
	withHooks.ran("pre-install", "post-install", "pre-delete", "post-delete")
}

func TestAnAccountServesTheHooksThatHelmWouldLeaveItFor(t *testing.T) {
	t.Parallel()
	o := start(t, `
-- templates/all.yaml --
{apiVersion: v1, kind: ServiceAccount, metadata: {name: cleaner, annotations: {helm.sh/hook: pre-install}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}
---
{{ include "hook" (list "migrate" "pre-install") }}
---
{{ include "hook" (list "clean" "post-delete") }}
`, chart.Options{})
	migrate, clean := o.nodes.Hold(reconciletest.Named("migrate")), o.nodes.Hold(reconciletest.Named("clean"))
	o.setValues("")
	o.ran("migrate")
	get[corev1.ServiceAccount](o, "app")
	migrate()
	o.await("Ready=True")
	o.restart()
	o.wroteNothing()
	equal(t, "the hook of the account that stays", get[corev1.ServiceAccount](o, "app").Annotations["helm.sh/hook"], "")

	o.delete(o.owner())
	o.ran("clean")
	o.awaitGone(&corev1.ServiceAccount{ObjectMeta: o.meta("app")})
	get[corev1.ServiceAccount](o, "cleaner")
	clean()
	o.awaitGone(o.owner())
	o.awaitGone(&corev1.ServiceAccount{ObjectMeta: o.meta("cleaner")})
}
