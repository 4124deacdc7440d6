package verify

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	pollInterval = 40 * time.Millisecond
	// A controller has ended where it is once it has sent nothing for idleTime, or for podTime if it waits for
	// pods that came in the sample's own run. longestWait is for a controller that keeps sending.
	idleTime    = 4 * time.Second
	podTime     = 15 * time.Second
	longestWait = 40 * time.Second
)

// A scenario is one owner's life, in a namespace of its own and under a manager of its own.
type scenario struct {
	*lifecycle
	t         *testing.T
	namespace string
	manager   *reconciletest.Manager
	owner     *unstructured.Unstructured
	// crash is nil unless the manager has yet to be replaced after it.
	crash *crash
}

// A crash ends the manager at its nth write. From then on, no request of that manager arrives.
type crash struct {
	nth int64
	// afterWrite says that the nth write still arrives.
	afterWrite bool
	writes     atomic.Int64
	// at is the request, once the crash has happened.
	at atomic.Pointer[reconciletest.Request]
}

func (c *crash) intercept(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
	if c.at.Load() == nil && (r.Class != reconciletest.Write || c.writes.Add(1) < c.nth) {
		return send()
	}
	if c.at.CompareAndSwap(nil, &r) && c.afterWrite {
		if response, err := send(); err == nil {
			_ = response.Body.Close()
		}
	}
	return nil, errors.New("the process has crashed")
}

// play runs a scenario as a subtest, and deletes its owner afterwards. fault may be nil.
func (l *lifecycle) play(name string, fault *crash, script func(*scenario)) {
	l.t.Run(name, func(t *testing.T) {
		s := &scenario{lifecycle: l, t: t, namespace: l.server.Namespace(t), crash: fault}
		s.createInputs()
		reconciletest.PlayNodes(t, l.server.Cluster, s.namespaces()...)
		s.startManager()
		script(s)
		s.remove()
	})
}

// namespaces returns nothing for all.
func (s *scenario) namespaces() []string {
	if s.spreads {
		return nil
	}
	return []string{s.namespace}
}

func (s *scenario) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scenario) createInputs() {
	for _, given := range s.sample.inputs {
		if s.controller.For.Matches(given) {
			continue
		}
		input := given.(*unstructured.Unstructured).DeepCopy()
		input.SetNamespace(cmp.Or(input.GetNamespace(), s.namespace))
		input.SetResourceVersion("")
		status := input.Object["status"]
		err := s.server.Client.Create(s.t.Context(), input)
		if err == nil && status != nil {
			input.Object["status"] = status
			err = client.IgnoreNotFound(s.server.Client.Status().Update(s.t.Context(), input))
		}
		s.must(client.IgnoreAlreadyExists(err)) // An input outside the namespace serves every scenario.
	}
}

func (s *scenario) startManager() {
	var options []reconciletest.Option
	if !s.spreads {
		options = append(options, reconciletest.InNamespaces(s.namespace))
	}
	if s.crash != nil {
		options = append(options, reconciletest.Intercept(s.crash.intercept))
	}
	s.manager = s.server.Run(s.t, s.controller.SetupIn(s.namespaces()...), options...)
}

// create returns once the owner is ready, has failed or waits as the sample did, or the controller is at rest.
func (s *scenario) create(owner map[string]any) {
	s.owner = &unstructured.Unstructured{Object: runtime.DeepCopyJSON(owner)}
	s.owner.SetNamespace(s.namespace)
	s.must(s.server.Client.Create(s.t.Context(), s.owner))
	s.await(s.hasArrived)
}

// update gives the owner the spec of another, and waits as create does. It returns false if the server or the
// controller's validator refuses that.
func (s *scenario) update(owner map[string]any) bool {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		changed, _, err := s.tryUpdate(owner)
		if err != nil {
			return err
		}
		return s.server.Client.Update(s.t.Context(), changed)
	})
	if err != nil {
		return false
	}
	s.await(s.hasArrived)
	return true
}

// tryUpdate returns the owner with the spec of another, as the server would store it, and its rendering.
// It returns an error if the server or the controller's validator refuses the change.
func (s *scenario) tryUpdate(owner map[string]any) (*unstructured.Unstructured, rendering, error) {
	stored := s.current()
	changed := stored.DeepCopy()
	changed.Object["spec"] = runtime.DeepCopyJSONValue(owner["spec"])
	if err := s.server.Client.Update(s.t.Context(), changed, client.DryRunAll); err != nil {
		return nil, rendering{}, err
	}
	old, oldErr := s.typed(stored.Object, s.namespace)
	next, nextErr := s.typed(changed.Object, s.namespace)
	if err := errors.Join(oldErr, nextErr); err != nil {
		return nil, rendering{}, err
	}
	scope := &pass.Scope{Cluster: s.server.inputs.Cluster(), Inputs: s.server.inputs.Inputs(next.GetNamespace(), nil)}
	r := s.renderWith(scope, old, next)
	if refusal, refused := errors.AsType[refusalError](r.err); refused {
		return nil, r, refusal
	}
	return changed, r, nil
}

// remove deletes the owner, and reports whether it has gone.
func (s *scenario) remove() bool {
	s.must(client.IgnoreNotFound(s.server.Client.Delete(s.t.Context(), s.owner)))
	return s.await(func() bool { return s.current() == nil })
}

// current returns the owner as the server has it, or nil.
func (s *scenario) current() *unstructured.Unstructured {
	owner := &unstructured.Unstructured{}
	owner.SetGroupVersionKind(s.controller.For.GVK)
	err := s.server.Client.Get(s.t.Context(), client.ObjectKeyFromObject(s.owner), owner)
	if err != nil {
		s.must(client.IgnoreNotFound(err))
		return nil
	}
	return owner
}

// condition returns the zero value unless the controller has reported on the owner's current spec.
func (s *scenario) condition() metav1.Condition {
	var content struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	owner := s.current()
	if owner == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(owner.Object, &content) != nil {
		return metav1.Condition{}
	}
	found := meta.FindStatusCondition(content.Status.Conditions, s.controller.Condition)
	if found == nil || found.ObservedGeneration != owner.GetGeneration() {
		return metav1.Condition{}
	}
	return *found
}

func (s *scenario) isReady() bool { return s.condition().Status == metav1.ConditionTrue }

// hasArrived saves waiting for the controller to come to rest. It may have more to do, unless the owner is ready.
func (s *scenario) hasArrived() bool {
	ready := s.condition()
	return ready.Status == metav1.ConditionTrue || slices.Contains(failureReasons, ready.Reason) ||
		ready.Reason != "" && ready.Reason == s.waitsFor
}

// await reports whether done came true before the controller came to rest. It replaces a manager that has crashed.
func (s *scenario) await(done func() bool) bool {
	began, lastActive, requests := time.Now(), time.Now(), 0
	for ; !done(); time.Sleep(pollInterval) {
		if s.crash != nil && s.crash.at.Load() != nil {
			s.manager.Stop()
			s.crash, requests = nil, -1
			s.startManager()
		}
		if sent := len(s.manager.Requests()); sent != requests {
			requests, lastActive = sent, time.Now()
		}
		idle := time.Since(lastActive)
		if idle > idleTime && idle > s.patience() || time.Since(began) > longestWait {
			s.manager.Resync(s.t) // On a busy machine, the controller may not have had its turn.
			return done()
		}
	}
	return true
}

func (s *scenario) patience() time.Duration {
	reason := s.condition().Reason
	if s.waitsFor == "" && s.reports && (reason == "" || reason == apply.ReasonProgressing) {
		return podTime
	}
	return idleTime
}
