package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A site is the Website of sample.yaml, in a namespace of its own, and the operator that runs it.
type site struct {
	installation
	witness
	// life is the test that outlasts the steps.
	life      *testing.T
	namespace string
	operator  *reconciletest.Manager
	nodes     *reconciletest.Nodes
	// release lets the nodes start the pods of a component, which are held between steps.
	release map[string]func()
	// log is that of the operators before this one.
	log string
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{installation: install(t), life: t, release: map[string]func(){}}
	s.namespace = s.Namespace(t)
	s.Kubectl(t, "label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=restricted")
	s.nodes = reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	s.hold("migration")
	s.hold("server")
	s.operator = s.account.Run(t, webv1ctrl.NewWebsiteController(&s.witness, operator.Options{}).Setup, neverForbidden(t))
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

func podsOf(component string) func(client.Object) bool {
	return func(obj client.Object) bool { return obj.GetLabels()["app.kubernetes.io/component"] == component }
}

func (s *site) hold(component string) { s.release[component] = s.nodes.Hold(podsOf(component)) }

// migrate lets the migration that the site waits for succeed.
func (s *site) migrate(t *testing.T) {
	t.Helper()
	s.settles(t, apply.ReasonProgressing, "waiting for Job")
	s.release["migration"]()
	defer s.hold("migration")
	reconciletest.Eventually(t, s.says(t.Context(), apply.ReasonProgressing, "waiting for Deployment"))
}

// serve lets the servers that the site waits for become ready.
func (s *site) serve(t *testing.T) {
	t.Helper()
	s.settles(t, apply.ReasonProgressing, "waiting for Deployment")
	s.release["server"]()
	defer s.hold("server")
	s.settles(t, apply.ReasonReady, "")
}
