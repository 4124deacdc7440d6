package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/redis/go-redis/v9"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/valkey"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// newTrio returns once the Database "db" has three instances in sync.
func newTrio(t *testing.T) *fleet {
	f := newFleet(t, "db")
	f.edit(`{"instances": 3}`)
	f.await("db", apply.ReasonReady, "")
	return f
}

func (f *fleet) password(secret string) string {
	return string(get(f, secret, &corev1.Secret{}).Data["PASSWORD"])
}

func (f *fleet) server(pod string) valkey.Server {
	return valkey.Server{Host: get(f, pod, &corev1.Pod{}).Status.PodIP, Password: f.password("db")}
}

// primary returns the pod that clients reach, having checked that it is the only primary and that status says so.
func (f *fleet) primary() string {
	f.t.Helper()
	reached, err := f.kubelet.Endpoint(f.t.Context(), "db")
	f.must(err)
	db := get(f, "db", &dbv1.Database{})
	var primaries []string
	for ordinal := range db.Spec.Instances {
		pod := fmt.Sprint("db-", ordinal)
		state, err := f.server(pod).State(f.t.Context())
		f.must(err)
		if state.IsPrimary {
			primaries = append(primaries, pod)
		}
	}
	f.equal("the primaries", strings.Join(primaries, " "), reached.Name)
	f.equal("status.primary", db.Status.Primary, reached.Name)
	return reached.Name
}

// A writer is a client that keeps adding numbers to a set, through the Service.
type writer struct {
	f    *fleet
	stop func()

	mu sync.Mutex
	// acknowledged are the numbers that enough replicas have confirmed, and lastPod is the pod that took the last.
	acknowledged []string
	lastPod      string
}

// write returns once the writer has succeeded.
func (f *fleet) write(replicas int) *writer {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	w, password := &writer{f: f, stop: func() { cancel(); running.Wait() }}, f.password("db")
	f.t.Cleanup(w.stop)
	running.Go(func() {
		for n := 0; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			pod, err := f.kubelet.Endpoint(ctx, "db")
			if err != nil {
				continue
			}
			connection := valkey.Server{Host: pod.Status.PodIP, Password: password}.Connect()
			for ; err == nil; time.Sleep(10 * time.Millisecond) {
				n++
				err = w.add(ctx, connection, pod.Name, strconv.Itoa(n), replicas)
			}
			_ = connection.Close()
		}
	})
	w.awaitOtherThan("")
	return w
}

func (w *writer) add(ctx context.Context, connection *redis.Client, pod, number string, replicas int) error {
	pipe := connection.Pipeline()
	pipe.SAdd(ctx, "numbers", number)
	confirmed := pipe.Do(ctx, "WAIT", replicas, 500)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if count, _ := confirmed.Int(); count < replicas {
		return errors.New("too few replicas have it")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acknowledged, w.lastPod = append(w.acknowledged, number), pod
	return nil
}

// awaitOtherThan waits for one more acknowledged write, to any pod but the named one.
func (w *writer) awaitOtherThan(pod string) {
	w.f.t.Helper()
	progress := func() (int, string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.acknowledged), w.lastPod
	}
	before, _ := progress()
	reconciletest.Eventually(w.f.t, func() error {
		if count, last := progress(); count == before || last == pod {
			return fmt.Errorf("no write since %s took one", last)
		}
		return nil
	})
}

// expectNoLoss stops the writer, and finds each acknowledged write in each of the pods.
func (w *writer) expectNoLoss(pods ...string) {
	w.f.t.Helper()
	w.stop()
	for _, pod := range pods {
		reconciletest.Eventually(w.f.t, func() error {
			stored, err := w.f.server(pod).Do(w.f.t.Context(), "SMEMBERS", "numbers").StringSlice()
			lost := slices.DeleteFunc(slices.Clone(w.acknowledged), func(n string) bool { return slices.Contains(stored, n) })
			if len(lost) > 0 {
				return errors.Join(err, fmt.Errorf("%s lacks %d of %d writes", pod, len(lost), len(w.acknowledged)))
			}
			return nil
		})
	}
}

var trio = []string{"db-0", "db-1", "db-2"}

func TestKilledPrimaryIsReplacedAndNoAcknowledgedWriteIsLost(t *testing.T) {
	f := newTrio(t)
	// A failover does not depend on the objects.
	f.edit(`{"override": {"metadata": {"name": "other"}}}`)
	f.await("db", operator.ReasonRenderFailed, "")
	w, old := f.write(1), f.primary()
	killed := time.Now()
	restart := f.kubelet.Kill(old)
	w.awaitOtherThan(old)
	t.Logf("the Service's pod took a write, and a replica confirmed it, %v after the kill", time.Since(killed))

	restart()
	f.edit(`{"override": {"metadata": null}}`)
	f.await("db", apply.ReasonReady, "")
	if f.primary() == old {
		t.Errorf("%s is the primary again", old)
	}
	w.expectNoLoss(trio...)
}

func TestReplicaWithTheMostWritesIsPromoted(t *testing.T) {
	f := newTrio(t)
	f.mgr.Stop()
	// db-1 misses the writes, since it cannot log in again.
	f.must(f.server("db-1").Do(t.Context(), "CONFIG", "SET", "primaryauth", "wrong").Err())
	f.must(f.server("db-1").Do(t.Context(), "CLIENT", "KILL", "TYPE", "primary").Err())
	w := f.write(1)
	f.kubelet.Kill("db-0")
	f.must(f.server("db-1").Do(t.Context(), "CONFIG", "SET", "primaryauth", f.password("db")).Err())
	f.run(image)
	w.awaitOtherThan("db-0")
	f.equal("status.primary", get(f, "db", &dbv1.Database{}).Status.Primary, "db-2")
	w.expectNoLoss("db-1", "db-2")
}

func TestFrozenPrimaryThatComesBackBecomesAReplica(t *testing.T) {
	f := newTrio(t)
	w := f.write(2)
	thaw := f.kubelet.Freeze("db-0")
	f.await("db", "Replicating", "db-0 is not in sync")
	thaw()
	w.awaitOtherThan("db-0")
	f.await("db", apply.ReasonReady, "")
	f.primary()
	w.expectNoLoss(trio...)
}

func TestAfterAllServersDieOnlyTheLastPrimaryIsPromoted(t *testing.T) {
	f := newTrio(t)
	// The replicas' disks are out of date.
	restartReplicas := f.kubelet.Kill("db-1", "db-2")
	w := f.write(0)
	w.stop()
	restartPrimary := f.kubelet.Kill("db-0")
	restartReplicas()
	f.await("db", "NoPrimary", "only db-0 surely has all the data")
	restartPrimary()
	f.await("db", apply.ReasonReady, "")
	f.equal("the primary", f.primary(), "db-0")
	w.expectNoLoss(trio...)
}

func TestScaleDownMovesThePrimaryFirst(t *testing.T) {
	f := newFleet(t, "db")
	restart := f.kubelet.Kill("db-0")
	f.await("db", "Replicating", "db-0 is not in sync with db-1")
	restart()
	w := f.write(0)
	f.edit(`{"instances": 1}`)
	f.mgr.Converges(t, func() error {
		if pods := f.show("pods", ".metadata.name"); pods != "db-0" {
			return fmt.Errorf("the pods are %s", pods)
		}
		return f.says("db", apply.ReasonReady, "")
	})
	w.awaitOtherThan("db-1")
	w.expectNoLoss("db-0")
}

// dieAfterOneStep returns options for an operator that sends no request once it has taken a step. Since
// the server confirms the owner before each step, it takes no other. step returns that step, or "".
func dieAfterOneStep() (options []reconciletest.Option, step func() string) {
	var taken atomic.Pointer[string]
	taken.Store(new(string))
	step = func() string { return *taken.Load() }
	noteStep := func(_ *rest.Config, options *manager.Options) {
		options.Logger = funcr.New(func(_, line string) {
			if _, what, found := strings.Cut(line, `"action"="`); found && strings.Contains(line, "Took an action") {
				what, _, _ = strings.Cut(strings.TrimSuffix(what, `"`), " with ")
				taken.Store(&what)
			}
		}, funcr.Options{})
	}
	cutOff := func(_ reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if step() != "" {
			return nil, errors.New("the operator has died")
		}
		return send()
	}
	return []reconciletest.Option{noteStep, reconciletest.Intercept(cutOff)}, step
}

func TestUpgradeGoesOnThoughTheOperatorDiesAfterEachStep(t *testing.T) {
	const next = "valkey/valkey:next"
	f := newTrio(t)
	w := f.write(0) // A handover loses nothing, whether or not a replica has confirmed it.
	upgraded := func() error {
		if running := get(f, "db", &dbv1.Database{}).Status.Image; running != next {
			return fmt.Errorf("the primary runs %s", running)
		}
		return f.says("db", apply.ReasonReady, "")
	}
	var steps []string
	for len(steps) < 30 && upgraded() != nil {
		options, step := dieAfterOneStep()
		f.run(next, options...)
		reconciletest.Eventually(t, func() error {
			if step() != "" {
				return nil
			}
			return upgraded()
		})
		f.mgr.Stop()
		steps = append(steps, step())
	}

	f.equal("the steps", strings.TrimSpace(strings.ReplaceAll(strings.Join(steps, "\n"), f.namespace+"/", "")), `delete Pod db-1
have db-1 follow db-0
delete Pod db-2
have db-2 follow db-0
hand over from db-0 to db-1
patch Pod db-0
patch Pod db-1
have db-2 follow db-1
delete Pod db-0
have db-0 follow db-1`)
	f.equal("images", f.show("pods", ".spec.containers[0].image"), next+" "+next+" "+next)
	f.equal("the primary", f.primary(), "db-1")
	w.awaitOtherThan("db-0")
	w.expectNoLoss(trio...)
}
