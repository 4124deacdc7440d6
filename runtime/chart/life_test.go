package chart_test

import (
	"errors"
	"maps"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const claim = `
-- templates/claim.yaml --
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`

func (o *operator) editSecret(name, key, value string) {
	o.Helper()
	o.cluster.Kubectl(o.T, "patch", "--namespace", o.namespace, "secret/"+name, "--patch", `{"stringData":{"`+key+`":"`+value+`"}}`)
}

func (o *operator) rotate(text string) {
	o.Helper()
	o.cluster.Kubectl(o.T, "annotate", "--overwrite", "--namespace", o.namespace, "podtemplate/"+ownerName, chart.RotateAnnotation+"="+text)
}

func TestASecretThatIsRenderedOnlyWhileItIsMissingIsNeverWrittenAgain(t *testing.T) {
	t.Parallel()
	o := start(t, `
-- templates/once.yaml --
{{ $live := lookup "v1" "Secret" .Release.Namespace "once" }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {token: "{{ dig "data" "token" "" $live | b64dec }}"}}
{{ if not $live }}
---
{apiVersion: v1, kind: Secret, metadata: {name: once}, stringData: {token: placeholder}}
{{ end }}
`, chart.Options{})
	o.install("")
	o.editSecret("once", "token", "filled in")
	o.awaitData("copy", "token", "filled in")
	o.install("other: values")
	o.restart()
	equal(t, "the token", o.secret("once")["token"], "filled in")
}

func TestAClaimThatOutlastsItsOwnerComesBackWithItsKeys(t *testing.T) {
	t.Parallel()
	o := start(t, keys(password)+claim+everyHook+`
-- templates/hook.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}, stringData: {key: "{{ randAlpha 9 }}"}}
`, chart.Options{})
	o.install("")
	o.install("other: values")
	o.ran("pre-install", "post-install", "pre-upgrade", "post-upgrade")
	key, hook := o.secret("keys"), o.secret("hook")
	o.recreateOwner()
	o.ran("pre-delete", "post-delete")
	o.Manager = o.Restart(t)
	o.install("")
	equal(t, "the key", o.secret("keys"), key)
	equal(t, "the key in a hook", o.secret("hook"), hook)
	o.ran("pre-install", "post-install")
	o.awaitData("state", "release", "blog 1 install=true upgrade=false")
}

func TestAReleaseThatIsLostWhileTheOperatorIsDownIsRecovered(t *testing.T) {
	t.Parallel()
	// A hash cannot be worked back to its input, so a checksum of the template that made the hash changes once.
	withoutHashes := strings.Replace(passwords, "uuidv4 | sha256sum", "uuidv4", 1)
	for _, archive := range []string{passwords, withoutHashes} {
		o := start(t, archive, chart.Options{})
		o.install("")
		want, pods := o.secret("keys"), checksum(o)
		o.loseRelease()
		o.restart()
		equal(t, "the keys", o.secret("keys"), want)
		if archive == withoutHashes {
			equal(t, "the pods' checksum", checksum(o), pods)
		}
		o.restart()
		o.wroteNothing()

		o.install("greeting: hi")
		equal(t, "the keys after other values", without(o.secret("keys"), "config"), without(want, "config"))
		equal(t, "the config", o.secret("keys")["config"], "greeting=hi password="+want["password"])
	}
}

func TestALostReleaseIsRefusedIfItsSecretHasAnotherName(t *testing.T) {
	t.Parallel()
	o := start(t, keys(password), chart.Options{})
	o.install("")
	o.loseRelease()
	err := o.converge(files(strings.Replace(keys(password), "name: keys", "name: login", 1)), "")
	if err == nil || !strings.Contains(err.Error(), "the Secret "+o.namespace+"/keys") {
		t.Fatalf("got %v", err)
	}
	o.wroteNothing()
}

func TestARefusalWritesNothingAndEndsWhenTheKeyIsGivenUp(t *testing.T) {
	t.Parallel()
	o := start(t, keys(password), chart.Options{})
	o.install("")
	err := o.converge(files(keys("password: changeme")), "")
	if err == nil || !strings.Contains(err.Error(), `the key "password" of the Secret `+o.namespace+"/keys") {
		t.Fatalf("got %v", err)
	}
	o.Quiet(t)
	o.wroteNothing()
	o.cluster.Kubectl(t, "patch", "--namespace", o.namespace, "secret/keys", "--patch", `{"data":{"password":null}}`)
	o.await("Ready=True")
}

func TestARestoredReleaseGoesOnAtItsRevision(t *testing.T) {
	t.Parallel()
	o := start(t, keys(password)+everyHook, chart.Options{})
	o.install("size: 1")
	o.install("size: 2")
	o.ran("pre-install", "post-install", "pre-upgrade", "post-upgrade")
	want := o.secret("keys")
	o.restoreOwner()
	o.restart()
	o.ran()
	o.awaitData("state", "release", "blog 2 install=false upgrade=true")

	o.install("size: 3")
	o.ran("pre-upgrade", "post-upgrade")
	o.restoreOwner()
	o.setValues("size: 4")
	o.restart()
	o.ran("pre-upgrade", "post-upgrade")
	o.awaitData("state", "release", "blog 4 install=false upgrade=true")
	equal(t, "the keys", o.secret("keys"), want)
}

func TestARenamedChartGoesOnWithItsRelease(t *testing.T) {
	t.Parallel()
	o := start(t, keys(password)+everyHook, chart.Options{})
	o.install("")
	o.ran("pre-install", "post-install")
	want := o.secret("keys")
	must(t, o.converge(files(keys(password)+everyHook+renamed), ""))
	o.ran("pre-upgrade", "post-upgrade")
	o.awaitData("state", "release", "blog 2 install=false upgrade=true")
	equal(t, "the keys", o.secret("keys"), want)
}

func TestAChartThatRefusesToInstallOverAnObjectPassesOverItsOwn(t *testing.T) {
	t.Parallel()
	archive := keys(readPassword) + `
-- templates/check.yaml --
{{ if and .Release.IsInstall (lookup "v1" "ConfigMap" .Release.Namespace "settings") }}{{ fail "it is installed already" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
`
	o := start(t, archive, chart.Options{})
	o.install("")
	o.editSecret("keys", "password", "rotated by hand")
	o.restart()
	equal(t, "the password", o.secret("keys")["password"], "rotated by hand")

	other := start(t, archive, chart.Options{})
	other.create(&corev1.ConfigMap{ObjectMeta: other.meta("settings")})
	other.setValues("")
	other.await("it is installed already")
}

func TestEachNewTextOfTheAnnotationRotatesAllValuesOnce(t *testing.T) {
	t.Parallel()
	// The chart reads one password back, and refuses an upgrade without it, as many public charts do.
	o := start(t, keys(readOrMakePassword+`; token: "{{ randAlpha 16 }}"; `+
		`{{ if and .Release.IsUpgrade (not $live.password) }}{{ fail "the password is missing" }}{{ end }}`)+everyHook, chart.Options{})
	o.install("")
	o.ran("pre-install", "post-install")
	for _, text := range []string{"first", "second"} {
		before := o.secret("keys")
		o.rotate(text)
		o.ran("pre-upgrade", "post-upgrade")
		reconciletest.Eventually(t, func() error {
			if now := o.secret("keys"); now["password"] == before["password"] || now["token"] == before["token"] {
				return errors.New("a value is not rotated")
			}
			return nil
		})
		o.Quiet(t)
	}
	want := o.secret("keys")
	o.rotate("first")
	o.restart()
	o.loseRelease()
	o.restart()
	equal(t, "the keys", o.secret("keys"), want)
}

func TestARotationIsFinishedWithTheValuesThatWereStoredBeforeACrash(t *testing.T) {
	t.Parallel()
	archive := keys(readPassword + `; token: "{{ randAlpha 16 }}"`)
	m := inMemory(t)
	m.deploy(archive, "")
	retired, before := m.secret("keys"), maps.Clone(m.live)
	m.owner.Annotations[chart.RotateAnnotation] = "now"
	must(t, m.pass(nil, files(archive)))
	rotated := m.secret("keys")
	equal(t, "the password is rotated", rotated["password"] != retired["password"], true)

	m.live["keys"] = before["keys"]
	m.deploy(archive, "")
	equal(t, "the keys", m.secret("keys"), rotated)
	equal(t, "the release has the retired password", strings.Contains(m.secret(releaseName)["release"], retired["password"]), false)
}

func TestARotationLeavesAloneWhatItCannotWriteAndWhatAPersonFilledIn(t *testing.T) {
	t.Parallel()
	const archive = `-- templates/all.yaml --
{{ $key := randAlpha 16 }}
{apiVersion: v1, kind: Secret, metadata: {name: install, annotations: {helm.sh/hook: pre-install}}, stringData: {key: {{ $key }}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: copy}, stringData: {key: {{ $key }}}}
{{ if not (lookup "v1" "Secret" .Release.Namespace "once") }}
---
{apiVersion: v1, kind: Secret, metadata: {name: once}, stringData: {key: {{ randAlpha 16 }}, token: placeholder}}
{{ end }}`
	m := inMemory(t)
	m.deploy(archive, "")
	setKey(t, m.live["once"], "token", "filled in")
	install, once := m.secret("install"), m.secret("once")
	m.owner.Annotations[chart.RotateAnnotation] = "now"
	m.deploy(archive, "")
	equal(t, "the copy of the install's key", m.secret("copy"), install)
	equal(t, "the token", m.secret("once")["token"], "filled in")
	equal(t, "the key beside the token is rotated", m.secret("once")["key"] != once["key"], true)
}

func TestAReleaseThatIsTakenBackIsAnInstallWhereverTheOperatorCrashes(t *testing.T) {
	t.Parallel()
	// writesLeft counts down to the crash. From then on the server gets no write of that process.
	var writesLeft atomic.Int64
	var crashed atomic.Bool
	crashes := func(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Class == reconciletest.Write && writesLeft.Add(-1) < 0 {
			crashed.Store(true)
			return reconciletest.ServerError(), nil
		}
		return send()
	}
	writesLeft.Store(math.MaxInt64)
	o := start(t, keys(password)+claim+everyHook, chart.Options{}, reconciletest.Intercept(crashes))
	o.install("")
	o.ran("pre-install", "post-install")
	key := o.secret("keys")
	for writes := range int64(5) {
		o.recreateOwner()
		o.ran("pre-delete", "post-delete")
		o.Quiet(t)
		crashed.Store(false)
		writesLeft.Store(writes)
		o.setValues("")
		reconciletest.Eventually(t, func() error {
			if !crashed.Load() {
				return errors.New("the operator has not crashed")
			}
			return nil
		})
		o.Stop()
		writesLeft.Store(math.MaxInt64)
		o.restart()
		o.ran("pre-install", "post-install")
		o.awaitData("state", "release", "blog 1 install=true upgrade=false")
		equal(t, "the key", o.secret("keys"), key)
	}
}
