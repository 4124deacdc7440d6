package apply_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// dieAfter lives a life whose process dies right after each write that fatal picks
// by its number. The dead send nothing more. It returns the number of writes.
func dieAfter(t *testing.T, fatal func(write int) bool) int {
	l := newLife(t, controlPlane(t))
	var mu sync.Mutex
	var writes int
	var dead atomic.Bool
	errDead := errors.New("the process is dead")
	mortal := func(r reconciletest.Request, send sender) (*http.Response, error) {
		if r.Class == reconciletest.Write {
			mu.Lock() // One at a time, so that no write follows the fatal one.
			defer mu.Unlock()
		}
		if dead.Load() && r.Class != reconciletest.Event {
			return nil, errDead
		}
		response, err := send()
		if err != nil || r.Class != reconciletest.Write || response.StatusCode >= http.StatusBadRequest {
			return response, err
		}
		if writes++; !fatal(writes) {
			return response, nil
		}
		t.Logf("dying after write %d, %s", writes, r)
		dead.Store(true)
		return nil, errors.Join(errDead, response.Body.Close())
	}
	l.disturb = func() {
		if dead.Load() {
			l.Stop()
			dead.Store(false)
			l.boot(mortal)
		}
	}
	l.boot(mortal)
	l.grow()
	l.end()
	l.Stop()
	return writes
}

func TestProcessMayDieAfterAnyWrite(t *testing.T) {
	t.Parallel()
	writes := dieAfter(t, func(int) bool { return false })
	if writes < 30 {
		t.Fatalf("a life takes %d writes: too few to go through every step", writes)
	}
	run := func(name string, fatal func(write int) bool) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dieAfter(t, fatal)
		})
	}
	for n := 1; n <= writes; n++ {
		run(fmt.Sprint("write ", n), func(write int) bool { return write == n })
	}
	run("every write", func(int) bool { return true })
	for seed := range uint64(sized(2, 60)) {
		random := rand.New(rand.NewPCG(seed, 0))
		run(fmt.Sprint("seed ", seed), func(int) bool { return random.IntN(4) == 0 })
	}
}

func TestOthersLabelsOutliveARecreationThatIsCutShort(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		// cut picks the request that fails: after it was carried out, if landed is set.
		cut             func(reconciletest.Request) bool
		landed, restart bool
	}{
		"the answer to the delete is lost": {cut: func(r reconciletest.Request) bool { return r.Method == http.MethodDelete }, landed: true},
		"handing them on fails":            {cut: isHandOver},
		"the process dies before that":     {cut: isHandOver, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			var failed atomic.Bool
			o := start(t, intercepted(func(r reconciletest.Request, send sender) (*http.Response, error) {
				if r.Class != reconciletest.Write || !test.cut(r) || failed.Swap(true) {
					return send()
				}
				if test.landed {
					discard(send)
				}
				return reconciletest.ServerError(), nil
			}))
			o.apply(frozen(configMap("c", "k", "1")))
			o.patch(configMap("c"), `{"metadata":{"labels":{"theirs":"x"}}}`)
			recreated := frozen(configMap("c", "k", "2"))
			_, err := o.unplanned(recreated)
			mentions(t, err, "injected failure")
			if test.restart {
				o.restart()
			}
			o.catchUp(recreated)
			o.apply(recreated)
			o.rests(recreated)

			recreated.Labels = map[string]string{"ours": "x"}
			o.apply(recreated)
			equal(t, "their label after our next change", get(o, recreated).Labels["theirs"], "x")
		})
	}
}

func TestRecreationThatIsCalledOffIsForgotten(t *testing.T) {
	o := start(t, intercepted(func(r reconciletest.Request, send sender) (*http.Response, error) {
		if r.Class == reconciletest.Write && r.Method == http.MethodDelete {
			return reconciletest.ServerError(), nil
		}
		return send()
	}))
	c := frozen(configMap("c", "k", "1"))
	o.apply(c)
	_, err := o.unplanned(frozen(configMap("c", "k", "2")))
	mentions(t, err, "injected failure")
	did(t, o.apply(c))
	o.delete(c)
	o.catchUp(c)
	did(t, o.apply(c), "Created ConfigMap c")
}

// The server looks for finalizers before it asks its validating webhooks, and not again.
func TestDeleteThatOvertakesTheFinalizersOrphansNothing(t *testing.T) {
	t.Parallel()
	l := newLife(t, controlPlane(t))
	var probed atomic.Bool
	underWay, proceed := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(underWay) })
	create(l.operator, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: named(l.namespace), Webhooks: []registrationv1.ValidatingWebhook{{
		Name: "slow.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
		NamespaceSelector: l.ownNamespace(), Rules: onRequests("widgets", registrationv1.Delete),
		ClientConfig: l.serve(func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
			if probed.Store(true); !*r.DryRun {
				arrive()
				<-proceed
			}
			return admissionv1.AdmissionResponse{Allowed: true}
		}),
	}}})
	l.eventually("the webhook is called", func() bool {
		return l.other.Delete(t.Context(), l.blank(l.owner), client.DryRunAll) == nil && probed.Load()
	})

	deleted := make(chan error)
	go func() { deleted <- l.other.Delete(t.Context(), l.blank(l.owner)) }()
	<-underWay
	l.boot(func(_ reconciletest.Request, send sender) (*http.Response, error) { return send() })
	l.awaitStage(0)
	equal(t, "finalizers", len(get(l.operator, l.owner).Finalizers), 2)
	close(proceed)
	must(t, <-deleted)
	equal(t, "the owner outlived the delete", exists(l.operator, l.owner), false)

	l.awaitGone(in(l.elsewhere, configMap("distant")), clusterRole(l.namespace), configMap("settings"))
	l.Quiet(t)
	l.released(configMap("kept"))
	equal(t, "the finalizer ran", l.finalized.Load(), true)
}

// No precondition stops a create, so one that timed out can bring back the Job of a hook that has run.
func TestHookThatALateCreateBringsBackIsDeleted(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*operator){"while running": func(*operator) {}, "after a restart": (*operator).restart} {
		t.Run(name, func(t *testing.T) {
			var delayed atomic.Pointer[sender]
			o := start(t, intercepted(func(r reconciletest.Request, send sender) (*http.Response, error) {
				writesJob := r.Class == reconciletest.Write && strings.Contains(r.Path, "/jobs/")
				if !writesJob || delayed.Load() != nil {
					return send()
				}
				delayed.Store(&send)
				return nil, os.ErrDeadlineExceeded
			}))
			hook := apply.HookDelete(migration("m:1"), apply.HookSucceeded)
			_, err := o.unplanned(hook, configMap("c"))
			mentions(t, err, "i/o timeout")
			did(t, o.apply(hook, configMap("c")), "Created Job migrate", "Waiting ConfigMap c")
			o.complete(hook)
			did(t, o.apply(hook, configMap("c")), "Created ConfigMap c", "Deleted Job migrate")
			o.awaitGone(hook)

			discard(*delayed.Load())
			equal(t, "the Job is back", exists(o, hook), true)
			between(o)
			o.catchUp(hook)
			did(t, o.apply(hook, configMap("c")), "Deleted Job migrate")
			o.awaitGone(hook)
			o.catchUp(hook)
			o.rests(hook, configMap("c"))
		})
	}
}

func isHandOver(r reconciletest.Request) bool {
	return strings.HasSuffix(r.Query.Get("fieldManager"), "-carried")
}

// discard lets a request through, and loses its answer.
func discard(send sender) {
	if response, err := send(); err == nil {
		_ = response.Body.Close()
	}
}
