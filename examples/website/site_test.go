package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A site is the Website of sample.yaml, in a namespace of its own, and the operator that runs it.
type site struct {
	installation
	auditor
	namespace string
	operator  *reconciletest.Manager
	// log is that of the operators before this one.
	log string
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{installation: install(t), auditor: auditor{t: t}}
	s.namespace = s.Namespace(t)
	s.Kubectl(t, "label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=restricted")
	s.operator = s.account.Run(t, func(ctx context.Context, mgr manager.Manager) (err error) {
		if s.Applier, err = apply.New(mgr, apply.Options{FieldManager: controller.Name}); err != nil {
			return err
		}
		return controller.Run(ctx, mgr, &s.auditor)
	}, neverForbidden(t))
	return s
}

func (s *site) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return s.Kubectl(t, append(args, "--namespace="+s.namespace)...)
}

func (s *site) field(t *testing.T, object, path string) string {
	t.Helper()
	return s.kubectl(t, "get", object, "--output=jsonpath={"+path+"}")
}

func (s *site) expect(t *testing.T, object, path, want string) {
	t.Helper()
	if got := s.field(t, object, path); got != want {
		t.Errorf("%s has %s = %s, want %s", object, path, got, want)
	}
}

func (s *site) password(t *testing.T) string {
	t.Helper()
	password, err := base64.StdEncoding.DecodeString(s.field(t, "secret/blog-admin", ".data.password"))
	if err != nil || len(password) < 20 {
		t.Fatalf("the password has %d characters, want 20 or more; error: %v", len(password), err)
	}
	return string(password)
}

func (s *site) setSpec(t *testing.T, fields string) {
	t.Helper()
	s.kubectl(t, "patch", "website/blog", "--type=merge", `--patch={"spec": {`+fields+`}}`)
}

// says is a check that the Ready condition is up to date, and has reason and words.
func (s *site) says(ctx context.Context, reason, words string) func() error {
	return func() error {
		var website webv1.Website
		if err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: "blog"}, &website); err != nil {
			return err
		}
		ready := meta.FindStatusCondition(website.Status.Conditions, apply.ConditionReady)
		if ready == nil || ready.ObservedGeneration != website.Generation || ready.Reason != reason || !strings.Contains(ready.Message, words) {
			return fmt.Errorf("generation %d has the condition %v, want %s and %q", website.Generation, ready, reason, words)
		}
		return nil
	}
}

// settles asserts that the site comes to say reason and words, and that the operator then sends nothing.
func (s *site) settles(t *testing.T, reason, words string) {
	t.Helper()
	s.operator.Converges(t, s.says(t.Context(), reason, words))
}

// migrate ends the migration's pod in phase, and touches no other pod.
func (s *site) migrate(t *testing.T, phase corev1.PodPhase) {
	t.Helper()
	s.settles(t, apply.ReasonProgressing, "waiting for Job")
	reconciletest.Eventually(t, func() error {
		var pods corev1.PodList
		if err := s.Client.List(t.Context(), &pods, s.waiting("migration")...); err != nil {
			return err
		}
		if len(pods.Items) != 1 {
			return fmt.Errorf("%d pods wait to migrate, want one", len(pods.Items))
		}
		pods.Items[0].Status.Phase = phase
		return s.Client.Status().Update(t.Context(), &pods.Items[0])
	})
}

// serve makes the servers' pods ready as they appear, until the site is ready.
func (s *site) serve(t *testing.T) {
	t.Helper()
	s.settles(t, apply.ReasonProgressing, "waiting for Deployment")
	s.operator.Converges(t, func() error {
		var pods corev1.PodList
		if err := s.Client.List(t.Context(), &pods, s.waiting("server")...); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			pod.Status.Phase = corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			if err := s.Client.Status().Update(t.Context(), &pod); err != nil {
				return err
			}
		}
		return s.says(t.Context(), apply.ReasonReady, "")()
	})
}

// waiting selects the pods of a component that no kubelet has started.
func (s *site) waiting(component string) []client.ListOption {
	return []client.ListOption{
		client.InNamespace(s.namespace),
		client.MatchingLabels{"app.kubernetes.io/component": component},
		client.MatchingFields{"status.phase": string(corev1.PodPending)},
	}
}
