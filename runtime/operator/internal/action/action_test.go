package action

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

func podNamed(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: name, UID: types.UID(name), ResourceVersion: "1", Labels: map[string]string{"role": "replica"},
	}}
}

func TestActionSaysWhatItDoes(t *testing.T) {
	pod, terminating := podNamed("db-0"), podNamed("db-1")
	terminating.DeletionTimestamp = new(metav1.Now())
	secret := &corev1.Secret{ObjectMeta: pod.ObjectMeta}
	for _, test := range []struct {
		action Action
		want   string
	}{
		{Action{}, "nothing"},
		{Delete(pod), "delete Pod shop/db-0"},
		{Delete(terminating), "nothing"},
		{Delete((*corev1.Pod)(nil)), "invalid: operator.Patch and operator.Delete need an object"},
		{Patch(pod, func(p *corev1.Pod) { p.Labels["role"] = "replica" }), "nothing"},
		{
			Patch(pod, func(p *corev1.Pod) { p.Labels["role"], p.Status.Reason = "primary", "Elected" }),
			`patch Pod shop/db-0 with {"metadata":{"labels":{"role":"primary"}},"status":{"reason":"Elected"}}`,
		},
		{Patch(pod, func(p *corev1.Pod) { p.Name = "other" }), "invalid: patch Pod shop/db-0: the edit changes its name"},
		{Patch(pod, nil), "invalid: operator.Patch needs a func"},
		{Wait("NoPods", "there is none"), "wait: NoPods: there is none"},
		{Wait("", "there is none"), "invalid: the reason"},
		{Do("promote", nil), "invalid: operator.Do needs"},
		{Sync{Kind: "user", Want: map[string]Resource{"b": {}, "a": {}}}.Of(true), `sync user: ["a" "b"]`},
		{Sync{Kind: "user", Want: map[string]Resource{"": {}}}.Of(true), "invalid: the Sync of \"user\" wants a resource"},
		{Sync{}.Of(true), "invalid: operator.Sync needs a Kind"},
	} {
		if got := test.action.String(); !strings.HasPrefix(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
	hidden := Patch(secret, func(s *corev1.Secret) { s.StringData = map[string]string{"password": "hunter2"} })
	if got := hidden.String(); got != "patch Secret shop/db-0 in stringData.password" {
		t.Errorf("the patch of a Secret says %q", got)
	}
	if pod.Labels["role"] != "replica" {
		t.Error("Patch has changed the object that was read")
	}
}

func TestRemedy(t *testing.T) {
	for name, test := range map[string]struct {
		found          finding
		want, ifAdopts remedy
	}{
		"free":                    {finding{}, noteAndPut, noteAndPut},
		"noted and missing":       {finding{noted: true}, put, put},
		"missing, yet up to date": {finding{noted: true, upToDate: true}, put, put},
		"noted and edited":        {finding{noted: true, exists: true}, put, put},
		"noted and right":         {finding{noted: true, exists: true, upToDate: true}, leaveAlone, leaveAlone},
		"a stranger's":            {finding{exists: true}, refuseName, put},
		"a stranger's, and right": {finding{exists: true, upToDate: true}, refuseName, leaveAlone},
		"another's and missing":   {finding{otherHolder: "other"}, refuseName, refuseName},
		"another's":               {finding{otherHolder: "other", exists: true}, refuseName, refuseName},
		"noted by two":            {finding{otherHolder: "other", noted: true, exists: true}, refuseName, refuseName},
	} {
		if got, ifAdopts := test.found.remedy(false), test.found.remedy(true); got != test.want || ifAdopts != test.ifAdopts {
			t.Errorf("%s: got %d and %d, want %d and %d", name, got, ifAdopts, test.want, test.ifAdopts)
		}
	}
}

func TestPausesBetweenAttempts(t *testing.T) {
	failed := errors.New("failed")
	for name, test := range map[string]struct {
		outcomes []error
		want     string
	}{
		"failures": {
			[]error{failed, failed, failed, failed, failed, failed, failed, failed}, "[1s 2s 4s 8s 16s 32s 1m0s 1m0s]",
		},
		"successes":               {make([]error, 7), "[0s 0s 0s 0s 1s 2s 4s]"},
		"a success ends failures": {[]error{failed, failed, nil, failed}, "[1s 2s 0s 1s]"},
	} {
		var a attempts
		var pauses []time.Duration
		now := time.Unix(1e9, 0)
		for _, err := range test.outcomes {
			a = a.then(err, now)
			if troubled := a.trouble != nil; troubled != (a.pause(now) > 0) {
				t.Errorf("%s: the trouble is %v with a pause of %s", name, a.trouble, a.pause(now))
			}
			pauses = append(pauses, a.pause(now))
			now = now.Add(a.pause(now))
		}
		if got := fmt.Sprint(pauses); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestHistoryForgetsAStep(t *testing.T) {
	began := time.Unix(1e9, 0)
	for name, test := range map[string]struct {
		generation int64
		later      time.Duration
		want       bool
	}{
		"not within its streak": {1, time.Minute, false},
		"after its streak":      {1, 62 * time.Second, true},
		"at a new generation":   {2, 0, true},
	} {
		memory := new(pass.Memories).Of(types.NamespacedName{Name: "w"}, "uid")
		historyOf(memory, 1, began).steps["step"] = attempts{}.then(errors.New("failed"), began)
		if got := len(historyOf(memory, test.generation, began.Add(test.later)).steps) == 0; got != test.want {
			t.Errorf("%s: forgotten is %t", name, got)
		}
	}
}

// agreeable is a loop that confirms every owner, and a controller that tells nobody.
type agreeable struct{ pass.Loop }

func (agreeable) Commit(context.Context, client.Object) error { return nil }
func (agreeable) Announce(string, *StepError)                 {}
func (agreeable) Hold(context.Context) error                  { return nil }
func (agreeable) Report(context.Context, Attempt)             {}

func TestNoStepStartsWhileACallOutlastsItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		owner := podNamed("owner")
		memory := new(pass.Memories).Of(client.ObjectKeyFromObject(owner), owner.UID)
		take := func(a Action) error {
			scope := pass.Scope{Inputs: inputs.InMemory(inputs.Memory{}, ""), Memory: memory, Loop: agreeable{}}
			procedure := Procedure{
				Owner: owner, Inputs: scope.Inputs, Ledger: NewLedger(), Notes: func() *map[string][]string { return nil },
				Ask:   func(context.Context) ([]Action, error) { return []Action{a}, nil },
				Taker: &Runner{Scope: scope, Owner: owner, Controller: agreeable{}},
			}
			return procedure.Run(t.Context()).Err
		}
		sleep := func(what string, d time.Duration) Action {
			return Do(what, func(context.Context, cluster.Cluster) error { time.Sleep(d); return nil })
		}
		if err := take(sleep("hang", time.Hour)); !strings.HasPrefix(fmt.Sprint(err), "hang: no answer within 1m0s") {
			t.Errorf("the call that hangs gives %v", err)
		}
		if err := take(sleep("go on", 0)); !strings.HasPrefix(fmt.Sprint(err), "hang: it has not returned") {
			t.Errorf("the next call gives %v", err)
		}
		time.Sleep(time.Hour)
		if err := take(sleep("go on", 0)); err != nil {
			t.Errorf("once the first call has returned, the next gives %v", err)
		}
	})
}

func TestMistakenSyncSaysWhatToWrite(t *testing.T) {
	users := Sync{Kind: "user"}.Of(true)
	for want, actions := range map[string][]Action{
		"add External map[string][]string": {users},
		"two Syncs have the Kind \"user\"": {users, users},
	} {
		procedure := Procedure{
			Owner: podNamed("owner"), Scheme: scheme.Scheme, Inputs: inputs.InMemory(inputs.Memory{}, ""),
			Ledger: NewLedger(), Notes: func() *map[string][]string { return nil }, Taker: &Preview{},
			Ask: func(context.Context) ([]Action, error) { return actions, nil },
		}
		if err := procedure.Run(t.Context()).Err; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLedgersOfOneProcessShareTheirNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, alice := podNamed("first"), podNamed("second"), resourceID{"user", "alice"}
		ours, theirs := NewLedger(), NewLedger()
		running, stop := context.WithCancel(t.Context())
		ours.Join(t.Context())
		theirs.Join(running)
		expect := func(when, want string) {
			t.Helper()
			if got := ours.otherHolder(first, alice); got != want {
				t.Errorf("%s, the holder is %q, want %q", when, got, want)
			}
		}
		theirs.reserve(second, alice)
		expect("once it is reserved", "Pod shop/second")
		theirs.Observe(second, nil)
		expect("while the watch lags the note", "Pod shop/second")
		theirs.Observe(second, map[string][]string{"user": {"alice"}})
		theirs.keep(second, nil)
		expect("while the watch lags its removal", "Pod shop/second")
		theirs.Observe(second, nil)
		expect("once both show that", "")
		if len(theirs.owners)+len(theirs.holders) > 0 {
			t.Error("the ledger remembers an owner with no notes")
		}

		theirs.reserve(second, alice)
		stop()
		synctest.Wait()
		expect("once their controller has ended", "")
	})
}
