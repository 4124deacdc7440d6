package chart_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
)

// keys returns a chart whose Secret "keys" has the lines, which are separated by semicolons. More files may follow them.
func keys(lines string) string {
	return "-- templates/_make.tpl --\n{{ define `make` }}{{ randAlphaNum 16 }}{{ end }}\n-- templates/keys.yaml --\n" +
		"{{ $live := (lookup `v1` `Secret` .Release.Namespace `keys`).data | default dict }}\n" +
		"apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\nstringData:\n  " + strings.ReplaceAll(lines, "; ", "\n  ") + "\n"
}

const (
	password     = `password: "{{ randAlphaNum 16 }}"`
	readPassword = `password: "{{ get $live "password" | b64dec | default (randAlphaNum 16) }}"`
	// The second idiom makes no call while the key exists.
	readOrMakePassword = `password: "{{ with $live.password }}{{ b64dec . }}{{ else }}{{ randAlphaNum 16 }}{{ end }}"`
	renamed            = "-- Chart.yaml --\n{apiVersion: v2, name: web, version: 2.0.0}\n"
	hostPasswords      = `{{ range $i, $db := .Values.dbs }}; db-{{ $i }}: "{{ randAlphaNum 16 }}"; {{ end }}`
)

// asTheEarlierReleaseStoredIt removes from the release all that commit d6904e7 did not write.
func (m *memory) asTheEarlierReleaseStoredIt() {
	var rel map[string]any
	must(m.T, json.Unmarshal([]byte(m.secret(releaseName)["release"]), &rel))
	delete(rel, "chart")
	delete(rel, "fingerprint")
	for _, value := range rel["generated"].(map[string]any) {
		for field := range value.(map[string]any) {
			if field != "arguments" && field != "result" && field != "renew" {
				delete(value.(map[string]any), field)
			}
		}
	}
	encoded, err := json.Marshal(rel)
	must(m.T, err)
	setKey(m.T, m.live[releaseName], "release", string(encoded))
}

func TestAPasswordOutlastsWhatMaintainersDoToAChart(t *testing.T) {
	t.Parallel()
	const included = `password: "{{ include "make" . }}"`
	for name, c := range map[string]struct{ before, after string }{
		"a line above":         {keys(`{{ print "password" }}: "{{ include "make" . }}"`), keys(`username: admin; {{ print "password" }}: "{{ include "make" . }}"`)},
		"moved to a helper":    {keys(password), keys(included)},
		"moved to a variable":  {keys(password), keys(`{{ $p := randAlphaNum 16 }}; password: "{{ $p }}"`)},
		"moved to a file":      {keys(password), strings.Replace(keys(password), "keys.yaml", "other.yaml", 1)},
		"longer":               {keys(password), keys(`password: "{{ randAlphaNum 32 }}"`)},
		"another function":     {keys(password), keys(`password: "{{ uuidv4 }}"`)},
		"another chart name":   {keys(password), keys(password) + renamed},
		"a filter":             {keys(password), keys(`password: "{{ randAlphaNum 16 | lower }}"`)},
		"an encoding":          {keys(`password: "{{ randAlphaNum 17 }}"`), keys(`password: "{{ randAlphaNum 17 | b64enc }}"`)},
		"a longer hash":        {keys(`password: "{{ uuidv4 | sha256sum | trunc 16 }}"`), keys(`password: "{{ uuidv4 | sha256sum | trunc 32 }}"`)},
		"a short one, moved":   {keys(`password: "{{ randNumeric 4 }}"`), keys(`{{ $p := randNumeric 4 }}; password: "{{ $p }}"`)},
		"a number, moved":      {keys(`password: "{{ randInt 100000 999999 }}"`), keys(`{{ $p := randInt 1 999 }}; password: "{{ $p }}"`)},
		"shuffled, moved":      {keys(`password: "{{ print (randAlpha 9) (randNumeric 2) | shuffle }}"`), keys(`{{ $p := print (randAlpha 20) (randNumeric 2) | shuffle }}; password: "{{ $p }}"`)},
		"sealed, moved":        {keys(`password: "{{ randAlpha 20 | encryptAES "key" }}"`), keys(`{{ $p := randAlpha 20 | encryptAES "key" }}; password: "{{ $p }}"`)},
		"into a loop":          {keys(password), keys(`{{ range list "password" }}; {{ . }}: "{{ randAlphaNum 16 }}"; {{ end }}`)},
		"read back":            {keys(readPassword), keys(readPassword)},
		"read back or made":    {keys(readOrMakePassword), keys(readOrMakePassword)},
		"no longer read back":  {keys(readOrMakePassword), keys(included)},
		"another takes a site": {keys(`{{ $p := randAlphaNum 16 }}; password: "{{ $p }}"`), keys(`{{ $p := randAlphaNum 16 }}; token: "{{ $p }}"; ` + password)},
		"a private key, moved": {keys(`password: {{ genPrivateKey "ed25519" | quote }}`), keys(`{{ $p := genPrivateKey "ecdsa" }}; password: {{ quote $p }}`)},
	} {
		for stored, prepare := range map[string]func(*memory){
			"on record": func(*memory) {}, "lost": (*memory).loseRelease, "of the earlier release": (*memory).asTheEarlierReleaseStoredIt,
		} {
			t.Run(name+", "+stored, func(t *testing.T) {
				t.Parallel()
				m := inMemory(t)
				m.deploy(c.before, "")
				want := m.secret("keys")["password"]
				prepare(m)
				m.deploy(c.after, "")
				equal(t, "the password", m.secret("keys")["password"], want)
				equal(t, "another key has the password", m.secret("keys")["token"] == want, false)

				delete(m.live, "keys")
				m.deploy(c.after, "other: values")
				equal(t, "the password of a Secret that was deleted", m.secret("keys")["password"], want)
			})
		}
	}
}

func TestAPasswordFollowsItsKeyOrObjectToAnotherName(t *testing.T) {
	t.Parallel()
	m := inMemory(t)
	m.deploy(keys(password), "")
	want := m.secret("keys")["password"]
	m.deploy(keys(`ADMIN_PASSWORD: "{{ include "make" . }}"`), "")
	equal(t, "under another key", m.secret("keys")["ADMIN_PASSWORD"], want)
	m.deploy(strings.Replace(keys(`ADMIN_PASSWORD: "{{ randAlpha 9 }}"`), "name: keys", "name: login", 1)+renamed, "")
	equal(t, "in another Secret", m.secret("login")["ADMIN_PASSWORD"], want)
}

func TestACallThatIsSplitInTwoKeepsTheValueInBothPlaces(t *testing.T) {
	t.Parallel()
	m := inMemory(t)
	m.deploy(keys(`{{ $p := randAlphaNum 16 }}; password: "{{ $p }}"; copy: "{{ $p }}"; url: "db://app:{{ $p }}@host"`), "")
	want := m.secret("keys")
	m.deploy(keys(password+`; copy: "{{ randAlphaNum 16 }}"; url: "db://app:{{ randAlphaNum 16 }}@host"`), "")
	equal(t, "the keys", m.secret("keys"), want)
}

func TestWhereAValueWouldBeLostNothingIsWrittenUntilAPersonDecides(t *testing.T) {
	t.Parallel()
	const twoDBs = "dbs: [{host: a}, {host: b}]"
	for name, c := range map[string]struct {
		before, after, valuesAfter, key string
		lost                            bool
	}{
		"two values become one":     {before: password + `; token: "{{ randAlphaNum 16 }}"`, after: `{{ $p := randAlphaNum 16 }}; password: "{{ $p }}"; token: "{{ $p }}"`, key: "token"},
		"a default replaces it":     {before: password, after: `password: changeme`, key: "password"},
		"its hash replaces it":      {before: password, after: `password: {{ randAlphaNum 16 | htpasswd "app" | quote }}`, key: "password"},
		"a key goes, another comes": {before: password, after: `token: "{{ randAlphaNum 16 }}"`, key: "password"},
		"an item goes and one is edited": {
			before: hostPasswords, after: hostPasswords, valuesAfter: "dbs: [{host: b, port: 1}]", key: "db-0",
		},
		"lost, and a key is renamed":  {before: password, after: `admin-password: "{{ randAlphaNum 16 }}"`, key: "password", lost: true},
		"lost, and a line is changed": {before: `url: "db://{{ randAlphaNum 16 }}@a"`, after: `url: "sql://{{ randAlphaNum 16 }}@b"`, key: "url", lost: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := inMemory(t)
			m.deploy(keys(c.before), twoDBs)
			if c.lost {
				m.loseRelease()
			}
			m.refuses(keys(c.after), c.valuesAfter, `the key "`+c.key+`" of the Secret shop/keys is not written`, chart.RotateAnnotation)

			unstructured.RemoveNestedField(m.live["keys"].Object, "data", c.key)
			unstructured.RemoveNestedField(m.live["keys"].Object, "data", "db-1")
			m.deploy(keys(c.after), c.valuesAfter)
		})
	}
}

func TestAValueThatIsCopiedToItsNewKeyByHandIsTaken(t *testing.T) {
	t.Parallel()
	m := inMemory(t)
	m.deploy(keys(password), "")
	want := m.secret("keys")["password"]
	setKey(t, m.live["keys"], "token", want)
	m.deploy(keys(`token: "{{ randAlphaNum 16 }}"`), "")
	equal(t, "the keys", m.secret("keys"), map[string]string{"token": want})
}

func TestAPersonMaySupplyAValueInThePlaceOfAGeneratedOne(t *testing.T) {
	t.Parallel()
	const optional = `password: "{{ .Values.password | default (randAlphaNum 16) }}"`
	m := inMemory(t)
	m.deploy(keys(`password: changeme`), "")
	m.deploy(keys(optional), "")
	generated := m.secret("keys")["password"]
	equal(t, "the length of what replaces a placeholder", len(generated), 16)
	m.deploy(keys(optional)+"-- README.md --\nNewer.", "password: opensesame")
	equal(t, "the password", m.secret("keys")["password"], "opensesame")
	m.deploy(keys(optional), "")
	equal(t, "the password once the value is removed", m.secret("keys")["password"], generated)
}

func TestNoValuePassesToAnotherItemOfAList(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ lines, firstKey, secondKey, keyAfter string }{
		"by position": {hostPasswords, "db-0", "db-1", "db-0"},
		"by host":     {`{{ range .Values.dbs }}; {{ .host }}: "{{ randAlphaNum 16 }}"; {{ end }}`, "a", "b", "b"},
		"hashed":      {strings.Replace(hostPasswords, "16", "16 | sha256sum", 1), "db-0", "db-1", "db-0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := inMemory(t)
			m.deploy(keys(c.lines), "dbs: [{host: a}, {host: b}]")
			first, second := m.secret("keys")[c.firstKey], m.secret("keys")[c.secondKey]
			m.deploy(keys(c.lines), "dbs: [{host: b}]")
			equal(t, "without the first item", m.secret("keys"), map[string]string{c.keyAfter: second})
			m.deploy(keys(c.lines), "dbs: [{host: b, port: 1}]")
			equal(t, "after an edit", m.secret("keys"), map[string]string{c.keyAfter: second})
			m.deploy(keys(c.lines), "dbs: []")
			m.deploy(keys(c.lines), "dbs: [{host: c}]")
			for _, value := range m.secret("keys") {
				equal(t, "a new item has an old value", value == first || value == second, false)
			}
		})
	}
}

func TestAPasswordThatWasRetiredByHandNeverReturns(t *testing.T) {
	t.Parallel()
	for name, archive := range map[string]string{
		"default":      keys(readPassword),
		"else":         keys(readOrMakePassword),
		"whole Secret": strings.Replace(keys(password), "apiVersion", "{{ if not $live }}\napiVersion", 1) + "{{ end }}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := inMemory(t)
			m.deploy(archive, "")
			setKey(t, m.live["keys"], "password", "rotated by hand")
			m.deploy(archive, "")
			delete(m.live, "keys")
			m.deploy(archive, "")
			equal(t, "the password", m.secret("keys")["password"], "rotated by hand")
		})
	}
}

func TestAKeyThatIsRenderedOnlyWhileItIsMissingStays(t *testing.T) {
	t.Parallel()
	archive := keys(`user: admin; {{ if not $live.token }}; token: placeholder; {{ end }}`)
	m := inMemory(t)
	m.deploy(archive, "")
	setKey(t, m.live["keys"], "token", "filled in")
	m.deploy(archive, "other: values")
	equal(t, "the keys", m.secret("keys"), map[string]string{"user": "admin", "token": "filled in"})
}

func TestAHashIsMadeAgainOnlyIfItNoLongerFits(t *testing.T) {
	t.Parallel()
	m := inMemory(t)
	m.deploy(keys(`hash: {{ bcrypt .Values.password | quote }}`), "password: first")
	want := m.secret("keys")["hash"]
	moved := keys(`{{ $h := bcrypt .Values.password }}; hash: {{ quote $h }}`)
	m.loseRelease()
	m.deploy(moved, "password: first")
	equal(t, "the hash", m.secret("keys")["hash"], want)
	m.deploy(moved, "password: second")
	must(t, bcrypt.CompareHashAndPassword([]byte(m.secret("keys")["hash"]), []byte("second")))
}

func TestCertificatesOutlastANewerChartAndALostRelease(t *testing.T) {
	t.Parallel()
	const before = `{{ $ca := genCA "old" 365 }}{{ $cert := genSignedCert .Values.host nil (list .Values.host) 365 $ca }}; ` +
		`tls.crt: {{ quote $cert.Cert }}; tls.key: {{ quote $cert.Key }}`
	for name, before := range map[string]string{"the authority is shown": before + "; ca.crt: {{ quote $ca.Cert }}", "it only signs": before} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			after := keys(strings.NewReplacer("$ca", "$authority", "$cert", "$pair", "365", "730", "old", "new").Replace(before))
			m := inMemory(t)
			m.deploy(keys(before), "host: a.example.com")
			want := m.secret("keys")
			m.deploy(after, "host: a.example.com")
			equal(t, "after a newer chart", m.secret("keys"), want)
			m.loseRelease()
			m.deploy(after, "host: a.example.com")
			equal(t, "after the loss", m.secret("keys"), want)

			m.deploy(after, "host: b.example.com")
			equal(t, "another host has another certificate", m.secret("keys")["tls.crt"] != want["tls.crt"], true)
			if want["ca.crt"] != "" {
				verifyCertificate(t, m.secret("keys"), "b.example.com")
			}
		})
	}
}

func TestAGeneratedNameStaysWhenItsCallMoves(t *testing.T) {
	t.Parallel()
	const object = `{apiVersion: v1, kind: Secret, metadata: {name: "keys-{{ randAlphaNum 5 | lower }}"}, stringData: {key: "{{ randAlpha 9 }}"}}`
	m := inMemory(t)
	m.deploy("-- templates/a.yaml --\n"+object, "")
	want := map[string]map[string]string{}
	for name := range m.live {
		want[name] = m.secret(name)
	}
	m.deploy("-- templates/b.yaml --\n"+object, "")
	for name := range m.live {
		if name != releaseName {
			equal(t, name, m.secret(name), want[name])
		}
	}
}

func TestALostReleaseDoesNotPruneTheOnlyCopyOfAValue(t *testing.T) {
	t.Parallel()
	const atInstall = `-- templates/install.yaml --
{{ if .Release.IsInstall }}
{apiVersion: v1, kind: Secret, metadata: {name: install, annotations: {helm.sh/hook: pre-install}}, stringData: {key: "{{ randAlpha 9 }}"}}
{{ end }}
`
	m := inMemory(t)
	m.deploy(keys(password)+atInstall, "")
	want := m.secret("install")
	m.loseRelease()
	m.deploy(keys(password)+atInstall, "")
	equal(t, "the Secret of the install", m.secret("install"), want)

	m.loseRelease()
	m.refuses(strings.Replace(keys(password), "name: keys", "name: login", 1)+atInstall, "", "the Secret shop/keys", "restore")
}

func TestAValueOfAFeatureThatWasOffUnderTheEarlierReleaseIsKept(t *testing.T) {
	t.Parallel()
	archive := keys(`user: admin; {{ if .Values.login }}; ` + password + `; {{ end }}`)
	m := inMemory(t)
	m.deploy(archive, "login: true")
	want := m.secret("keys")
	m.deploy(archive, "")
	m.asTheEarlierReleaseStoredIt()
	m.deploy(archive, "")
	m.deploy(archive, "login: true")
	equal(t, "the keys", m.secret("keys"), want)
}

func TestValuesFollowObjectsThatAreNamedAfterARenamedChart(t *testing.T) {
	t.Parallel()
	const archive = `-- templates/all.yaml --
{{ range $name, $on := .Values.stores }}{{ if $on }}
---
{apiVersion: v1, kind: Secret, metadata: {name: {{ $.Chart.Name }}-{{ $name }}}, stringData: {url: "db://{{ randAlpha 9 }}@{{ $.Chart.Name }}"}}
{{ end }}{{ end }}
`
	const all = "stores: {db: true, cache: true, queue: true}"
	m := inMemory(t)
	m.deploy(archive, all)
	want := map[string]string{}
	for _, store := range []string{"db", "cache", "queue"} {
		want[store] = strings.Replace(m.secret("app-" + store)["url"], "@app", "@web", 1)
	}
	m.deploy(archive, "stores: {db: true, cache: true}")
	m.deploy(archive+renamed, "stores: {db: true, cache: true}")
	m.deploy(archive+renamed, all)
	for store, url := range want {
		equal(t, store, m.secret("web-" + store)["url"], url)
	}
}

func TestAPasswordIsKnownBesideAHookOfItsSecretsName(t *testing.T) {
	t.Parallel()
	const hook = "-- templates/z.yaml --\n{apiVersion: v1, kind: Secret, metadata: {name: keys, annotations: {helm.sh/hook: pre-install}}, stringData: {password: none}}"
	m := inMemory(t)
	m.deploy(keys(password)+hook, "")
	want := m.secret("keys")["password"]
	m.deploy(keys(`password: "{{ include "make" . }}"`)+hook, "")
	equal(t, "the password", m.secret("keys")["password"], want)
	equal(t, "its length", len(want), 16)
}

func TestWhatTheEarlierReleasePinnedAtATakeOverStaysInEveryField(t *testing.T) {
	t.Parallel()
	archive := keys(`{{ $p := randAlphaNum 20 | lower }}; password: "{{ $p }}"; url: "db://{{ $p }}@{{ .Values.host }}"; `+
		`{{ $cert := genSelfSignedCert "blog" nil nil 365 }}; tls.crt: {{ quote $cert.Cert }}; tls.key: {{ quote $cert.Key }}`) +
		"-- templates/server.yaml --\n" + `{{ include "server" (include (print .Template.BasePath "/keys.yaml") . | sha256sum) }}`
	checksum := func(m *memory) string {
		text, _, _ := unstructured.NestedString(m.live["server"].Object, "spec", "template", "metadata", "annotations", "checksum")
		return text
	}
	// That release made values of its own, and pinned each field to what Helm had rendered.
	helm, m := inMemory(t), inMemory(t)
	helm.deploy(archive, "host: first")
	m.deploy(archive, "host: first")
	m.asTheEarlierReleaseStoredIt()
	pin := func(ours, helms string) map[string]string {
		return map[string]string{"ours": fmt.Sprintf("%.12x", sha256.Sum256([]byte(ours))), "helms": helms}
	}
	pins := map[string]any{"Deployment.apps shop server /spec/template/metadata/annotations/checksum": pin(checksum(m), "of Helm's")}
	for key, value := range m.secret("keys") {
		pins["Secret shop keys /stringData/"+key] = pin(value, helm.secret("keys")[key])
	}
	encoded, err := json.Marshal(pins)
	must(t, err)
	setKey(t, m.live[releaseName], "release", `{"pins":`+string(encoded)+","+m.secret(releaseName)["release"][1:])
	m.live["keys"] = helm.live["keys"]

	m.deploy(archive, "host: first")
	equal(t, "the keys", m.secret("keys"), helm.secret("keys"))
	equal(t, "the pods' checksum", checksum(m), "of Helm's")
	m.deploy(archive, "host: second")
	equal(t, "the other keys", without(m.secret("keys"), "url"), without(helm.secret("keys"), "url"))
	equal(t, "the URL", m.secret("keys")["url"], "db://"+helm.secret("keys")["password"]+"@second")
}

func TestAnotherChartsReleaseIsNotTakenForAFormerName(t *testing.T) {
	t.Parallel()
	other := strings.Replace(keys(password), "name: keys", "name: login", 1) + renamed
	m := inMemory(t)
	m.deploy(keys(password), "")
	want := m.secret("keys")
	must(t, m.pass(nil, files(keys(password)), files(other)))
	equal(t, "the first chart's keys", m.secret("keys"), want)
	equal(t, "a second chart of the owner has the password", m.secret("login")["password"] == want["password"], false)

	m = inMemory(t)
	m.deploy(keys(password), "")
	want = m.secret("keys")
	m.restoreOwner()
	m.owner.Kind = "ConfigMap"
	must(t, m.pass(nil, files(other)))
	equal(t, "an owner of another kind has the password", m.secret("login")["password"] == want["password"], false)
}

func TestAReleaseThatWasLeftUnderAFormerNameIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	for name, last := range map[string]string{"a third name": strings.Replace(renamed, "web", "zoo", 1), "the first name": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := inMemory(t)
			m.deploy(keys(password), "")
			m.recreateOwner()
			m.owner.Annotations[chart.RotateAnnotation] = "now"
			m.deploy(keys(password)+renamed, "")
			want := m.secret("keys")
			m.deploy(keys(password)+last, "")
			equal(t, "the keys", m.secret("keys"), want)
		})
	}
}

func TestAPasswordThatLooksEncodedIsNotRecoveredAsBinaryData(t *testing.T) {
	t.Parallel()
	const want = "AAAAAAAAAAAAAAAA"
	m := inMemory(t)
	m.deploy(keys(password), "")
	setKey(t, m.live["keys"], "password", want)
	m.loseRelease()
	m.deploy(keys(`password: "{{ randAlphaNum 16 | b64enc }}"`), "")
	m.deploy(keys(password), "")
	equal(t, "the password", m.secret("keys")["password"], want)
}

func TestALineThatIsSwitchedOffInASecretThatIsReadBackKeepsItsValue(t *testing.T) {
	t.Parallel()
	archive := keys(`config: "user=app{{ if .Values.login }} password={{ randAlphaNum 16 }}{{ end }}"`)
	m := inMemory(t)
	m.deploy(archive, "login: true")
	want := m.secret("keys")
	m.deploy(archive, "")
	m.deploy(archive+"-- README.md --\nNewer.", "")
	m.deploy(archive, "login: true")
	equal(t, "the keys", m.secret("keys"), want)
}
