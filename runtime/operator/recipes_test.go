package operator_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/recipes"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// playedServers have the state of the server in each pod. A pod that they do not know does not answer.
type playedServers struct {
	mu     sync.Mutex
	states map[string]recipes.State
	steps  journal
}

func (p *playedServers) State(_ context.Context, pod *corev1.Pod) (recipes.State, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	state, ok := p.states[pod.Name]
	if !ok {
		return state, errors.New("connection refused")
	}
	return state, nil
}

func (p *playedServers) Promote(_ context.Context, pod *corev1.Pod) error {
	p.steps.add("promote " + pod.Name)
	p.change(func(states map[string]recipes.State) { states[pod.Name] = recipes.State{Primary: true} })
	return nil
}

func (p *playedServers) change(edit func(map[string]recipes.State)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(p.states)
}

func TestRecipeFailsOver(t *testing.T) {
	s := newSpace(t)
	s.create(podOf("w", "a"), podOf("w", "b"), podOf("w", "c"), widgetOf("w", ""))
	servers := &playedServers{states: map[string]recipes.State{"a": {Primary: true}, "b": {Offset: 1}, "c": {Offset: 2}}}
	mgr := s.act(recipes.Failover{WidgetRenderer: oneConfigMap, Servers: servers})
	reconciletest.Eventually(t, allOf(s.isReady("w"), s.podHasRole("a", "primary")))

	servers.change(func(states map[string]recipes.State) { delete(states, "a") })
	reconciletest.Eventually(t, s.says("w", "Unreachable", "a: connection refused"))
	s.must(servers.steps.is()())
	servers.change(func(states map[string]recipes.State) { states["a"] = recipes.State{} })
	mgr.Converges(t, allOf(
		s.isReady("w"), s.podHasRole("a", "replica"), s.podHasRole("c", "primary"), servers.steps.is("promote c"),
	))
}

func TestRecipeKeepsAUser(t *testing.T) {
	s := newSpace(t)
	users, password := s.directory(), secret("password", "first")
	w := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "alice", Secret: "password"}}
	s.create(w, password)
	mgr := s.act(recipes.User{WidgetRenderer: oneConfigMap, Directory: users, Address: users.address})
	reconciletest.Eventually(t, users.holds("alice", "first"))
	s.patch(password, `{"stringData": {"password": "second"}}`)
	reconciletest.Eventually(t, users.holds("alice", "second")) // The last check is not a minute old.
	mgr.Converges(t, s.isReady("w"))
	s.remove(password)
	s.remove(w)
	reconciletest.Eventually(t, allOf(s.gone(w), users.has()))
}

func selfSigned(notAfter time.Time) (certificate, key []byte, err error) {
	public, private, errKey := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotBefore: time.Now(), NotAfter: notAfter}
	certificate, errCertificate := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), errors.Join(errKey, errCertificate, err)
}

func TestRecipeRenewsACertificateOnce(t *testing.T) {
	t.Parallel()
	for _, history := range []string{"running", "restarted before", "down at that time"} {
		t.Run(history, func(t *testing.T) {
			s := newSpace(t)
			s.create(widgetOf("w", ""))
			const renewBefore = time.Hour
			var issued journal
			var renewAt atomic.Int64
			// idle is set once the operator has nothing to do but wait.
			var idle atomic.Pointer[reconciletest.Manager]
			mgr := s.act(recipes.Certificate{RenewBefore: renewBefore, Issue: func(string) ([]byte, []byte, error) {
				if renewAt.CompareAndSwap(0, time.Now().Unix()+6) {
					issued.add("first")
					return selfSigned(time.Unix(renewAt.Load(), 0).Add(renewBefore))
				}
				issued.add(fmt.Sprint("second, when due: ", time.Now().Unix() >= renewAt.Load()))
				if mgr := idle.Swap(nil); mgr != nil && len(mgr.Requests()) > 0 {
					t.Errorf("while it waited, the operator sent %v", mgr.Requests())
				}
				return selfSigned(time.Now().Add(10 * renewBefore))
			}})
			reconciletest.Eventually(t, s.isReady("w"))
			switch history {
			case "running":
				mgr.Quiet(t)
				mgr.ClearRequests()
				idle.Store(mgr)
			case "restarted before":
				mgr = mgr.Restart(t)
			default:
				mgr.Stop()
				time.Sleep(time.Until(time.Unix(renewAt.Load(), 0)))
				mgr = mgr.Restart(t)
			}
			renewed := func() error {
				var stored corev1.Secret
				s.must(s.get("w", &stored))
				pair, err := tls.X509KeyPair(stored.Data["tls.crt"], stored.Data["tls.key"])
				if s.must(err); time.Until(pair.Leaf.NotAfter) < 2*renewBefore {
					return errors.New("the certificate is still the first")
				}
				return nil
			}
			reconciletest.Eventually(t, renewed) // Converges would give the owner a pass.
			mgr.Converges(t, renewed)
			s.must(issued.is("first", "second, when due: true")())
		})
	}
}

func TestRecipeRunsAJobAtEachTick(t *testing.T) {
	s := newSpace(t)
	s.create(widgetOf("w", ""))
	s.act(recipes.Ticker{Every: time.Second, Spec: job("tick", "app").Spec})
	seen := map[string]bool{}
	reconciletest.Eventually(t, func() error {
		var jobs batchv1.JobList
		s.must(s.Client.List(t.Context(), &jobs, client.InNamespace(s.namespace)))
		for _, job := range jobs.Items {
			seen[job.Name] = true
		}
		if len(seen) < 3 {
			return fmt.Errorf("the Jobs so far are %v", seen)
		}
		return nil
	})
}

func TestRecipeGathersOthers(t *testing.T) {
	s := newSpace(t)
	part := func(name, of string) *corev1.ConfigMap {
		c := configMap(name, name)
		c.Labels = map[string]string{"example.com/part-of": of}
		return c
	}
	s.create(widgetOf("w", ""), part("c", "w"), part("x", "other"), part("a", "w"))
	mgr := s.act(actingRender(recipes.Gather))
	reconciletest.Eventually(t, s.holds("w", "ac"))
	s.create(part("b", "w"))
	s.remove(part("a", "w"))
	reconciletest.Eventually(t, s.holds("w", "bc"))
	mgr.Quiet(t)
}
