package apply_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

var certificate = strings.Repeat("0123456789", 200)

func largeSecret(data ...string) *corev1.Secret {
	return secret("tls", append([]string{"crt", certificate}, data...)...)
}

func (o *operator) editLargeSecret(patch string) {
	o.t.Helper()
	must(o.t, o.other.Patch(o.t.Context(), o.blank(largeSecret()), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// largeSecretHolds reports whether the Secret has the certificate, and beside it just data.
func (o *operator) largeSecretHolds(data ...string) bool {
	live, want := get(o, largeSecret()).Data, largeSecret(data...).StringData
	for key, value := range want {
		if string(live[key]) != value {
			return false
		}
	}
	return len(live) == len(want)
}

func TestEditOfALargeSecretIsRepairedWithOneRequest(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]string{
		"a value is changed": `{"stringData":{"crt":"forged"}}`,
		"a key is removed":   `{"data":{"k":null}}`,
		"all keys are":       `{"data":null}`,
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.idles(largeSecret("k", "1"))
			o.follow(largeSecret("k", "1"))
			o.ClearRequests()
			o.editLargeSecret(edit)
			o.eventually("it is repaired", func() bool { return o.largeSecretHolds("k", "1") })
			o.Quiet(t)
			equal(t, "requests", len(o.Requests(costly...)), 1)

			o.Stop()
			o.editLargeSecret(edit)
			o.run()
			o.eventually("it is repaired after a restart", func() bool { return o.largeSecretHolds("k", "1") })
		})
	}
}

func TestChangeOfALargeSecretLosesNoOtherWritersData(t *testing.T) {
	o := start(t)
	ours := func(k string) client.Object { return apply.Ignore(largeSecret("k", k, "seed", "first"), "data.seed") }
	o.apply(ours("1"))
	o.editLargeSecret(`{"stringData":{"theirs":"x"},"immutable":true}`)
	o.restart()
	o.rests(ours("1"))
	o.refuses(ours("2"), "theirs", "would be lost")

	must(t, o.other.Delete(t.Context(), o.blank(largeSecret())))
	o.restart()
	o.idles(ours("1"))
	did(t, o.apply(ours("2")), "Updated Secret tls")
	equal(t, "the ignored key is kept", o.largeSecretHolds("k", "2", "seed", "first"), true)
}

func TestLargeSecretThatTheWatchLagsOn(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change func(*operator)
		want   string
		data   []string
	}{
		"deleted":    {func(o *operator) { o.delete(largeSecret()) }, "Created Secret tls", []string{"k", "2"}},
		"edited":     {func(o *operator) { o.editLargeSecret(`{"stringData":{"theirs":"x"}}`) }, "Updated Secret tls", []string{"k", "2", "theirs", "x"}},
		"unlabelled": {func(o *operator) { o.editLargeSecret(`{"metadata":{"labels":null}}`) }, "Updated Secret tls", []string{"k", "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			lag := &valve{resource: "secrets"}
			o := start(t, intercepted(lag.intercept))
			o.idles(largeSecret("k", "1"))
			lag.shut(o)
			test.change(o)
			result, err := o.unplanned(largeSecret("k", "2"))
			must(t, err)
			did(t, result, test.want)
			equal(t, "it has the data", o.largeSecretHolds(test.data...), true)
		})
	}
}

func TestReloadThatIsTurnedOnLaterFollowsALargeSecret(t *testing.T) {
	o := start(t)
	o.idles(largeSecret("k", "1"), deployment("web", reading("Secret", "tls")))
	pods, web := o.watchTemplates("web"), apply.Reload(deployment("web", reading("Secret", "tls")))
	o.apply(largeSecret("k", "1"), web)
	o.restart()
	o.rests(largeSecret("k", "1"), web)
	o.awaitRestarts(pods, 0)
	o.apply(largeSecret("k", "2"), web)
	o.awaitRestarts(pods, 1)
}
