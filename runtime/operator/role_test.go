package operator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	least "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/least/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestGeneratedRoleIsEnoughAndEveryVerbIsNeeded(t *testing.T) {
	t.Parallel()
	tryRights(t, "internal/fixture/least/config/role.yaml", space.live)
}

// tryRights runs life with the roles in file, and then once without each verb on the given resources, or on all.
func tryRights(t *testing.T, file string, life func(space, []rbacv1.PolicyRule) (refused string), resources ...string) {
	rights := readRights(t, file)
	t.Run("whole", func(t *testing.T) {
		if refused := life(newSpace(t), rights); refused != "" {
			t.Errorf("the server refused %s", refused)
		}
	})
	for i, right := range rights {
		name := right.Verbs[0] + " " + right.Resources[0]
		if strings.Contains(name+right.APIGroups[0], "*") || slices.Contains([]string{"escalate", "bind", "impersonate"}, right.Verbs[0]) {
			t.Errorf("the role may %s", name)
		}
		if len(resources) > 0 && !slices.Contains(resources, right.Resources[0]) {
			continue
		}
		t.Run("without "+name, func(t *testing.T) {
			if life(newSpace(t), slices.Delete(slices.Clone(rights), i, i+1)) == "" {
				t.Error("the operator got through a whole life")
			}
		})
	}
}

// readRights returns a rule for each verb on each resource of the roles in file.
func readRights(t *testing.T, file string) (rights []rbacv1.PolicyRule) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					right := rule
					right.Resources, right.Verbs = []string{resource}, []string{verb}
					rights = append(rights, right)
				}
			}
		}
	}
	return rights
}

// serviceAccount returns how to connect with the token of a new ServiceAccount that has only the given rights.
func (s space) serviceAccount(rights []rbacv1.PolicyRule) *rest.Config {
	account, token := &corev1.ServiceAccount{ObjectMeta: named("operator")}, &authenticationv1.TokenRequest{}
	isOnDefinitions := func(right rbacv1.PolicyRule) bool { return right.Resources[0] == "customresourcedefinitions" }
	inNamespace := slices.DeleteFunc(slices.Clone(rights), isOnDefinitions)
	inCluster := slices.DeleteFunc(slices.Clone(rights), func(right rbacv1.PolicyRule) bool { return !isOnDefinitions(right) })
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Name: "operator", Namespace: s.namespace}}
	s.create(account,
		&rbacv1.ClusterRole{ObjectMeta: named(s.namespace), Rules: inCluster},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: named(s.namespace), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: s.namespace}, Subjects: subjects,
		},
		&rbacv1.Role{ObjectMeta: named("operator"), Rules: inNamespace},
		&rbacv1.RoleBinding{
			ObjectMeta: named("operator"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "operator"}, Subjects: subjects,
		},
	)
	s.must(s.Client.SubResource("token").Create(s.t.Context(), account, token))
	reconciletest.Eventually(s.t, func() error { // The authorizer has a cache.
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + s.namespace + ":operator",
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: s.namespace, Group: rights[0].APIGroups[0], Resource: rights[0].Resources[0], Verb: rights[0].Verbs[0],
			},
		}}
		if err := s.Client.Create(s.t.Context(), review); err != nil || !review.Status.Allowed {
			return errors.Join(errors.New("the role is not in force"), err)
		}
		return nil
	})
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = token.Status.Token
	return config
}

// renderLeast renders a ConfigMap that is named by the Widget's text. It also plays a
// user who edits the Widget during a pass, which makes that pass's writes to it conflict.
func (s space) renderLeast(ctx context.Context, w *widget, read least.WidgetReader) (least.WidgetObjects, error) {
	input, err := read.GetSecret(ctx, client.ObjectKey{Name: "input"})
	if err != nil {
		return least.WidgetObjects{}, err
	}
	if w.Labels["edited"] == "" {
		err = s.Client.Patch(ctx, w.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"edited": "yes"}}}`)))
	}
	return least.WidgetObjects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Spec.Text, string(input.Data["password"]))}}, err
}

// A step is something that a user does, and what must come of it.
type step struct {
	act   func()
	until func() error
}

// live takes a Widget and its ConfigMap through their life.
func (s space) live(rights []rbacv1.PolicyRule) (refused string) {
	w, input, stranger := &widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "first"}}, secret("input", "a"), configMap("first", "")
	s.create(w, input, stranger)
	deface := func() { s.patch(configMap("second", ""), `{"data": {"text": "defaced"}}`) }
	return s.runWith(rights, least.NewWidgetController(least.WidgetRendererFunc(s.renderLeast), operator.Options{}), func(plans func() error) []step {
		return []step{
			{nil, s.says("w", apply.ReasonNameTaken, "")},
			{func() { s.must(s.Client.Delete(s.t.Context(), stranger)) }, s.holds("first", "a")},
			{func() { s.patch(input, `{"stringData": {"password": "b"}}`) }, s.holds("first", "b")},
			{func() { s.patch(w, `{"spec": {"text": "second"}}`) }, s.gone(stranger)},
			{nil, s.says("w", apply.ReasonReady, "")},
			{deface, s.holds("second", "b")},
			{deface, s.holds("second", "b")}, // The first repeat of an Event begins the series that the next one patches.
			{deface, s.hasRepeatedEvent},
			{nil, plans},
			{func() { s.must(s.Client.Delete(s.t.Context(), w)) }, s.gone(w)},
		}
	})
}

// runWith takes the steps of script under the command run. plans is a check that the command plan finds
// no change. It ends early at the first request that the server forbids, and returns that.
func (s space) runWith(rights []rbacv1.PolicyRule, controller operator.Controller, script func(plans func() error) []step) (refused string) {
	var firstRefused atomic.Value
	kubeconfig := s.proxy(s.serviceAccount(rights), func(response *http.Response) {
		if response.StatusCode == http.StatusForbidden {
			firstRefused.CompareAndSwap(nil, response.Request.Method+" "+response.Request.URL.RequestURI())
		}
	})
	ctx, stop := context.WithCancel(s.t.Context())
	command := func(args ...string) int {
		return operator.Execute(ctx, append(args, "--kubeconfig", kubeconfig, "--namespace", s.namespace), nil, io.Discard, io.Discard, controller)
	}
	var running sync.WaitGroup
	running.Go(func() { command("run", "--lease-namespace", s.namespace, "--probe-address=0") })
	defer running.Wait()
	defer stop()

	steps := script(func() error {
		if code := command("plan"); code != 0 {
			return fmt.Errorf("plan exits with %d", code)
		}
		return nil
	})
	for _, step := range append(steps, step{stop, func() error { running.Wait(); return nil }}) {
		if step.act != nil {
			step.act()
		}
		reconciletest.Eventually(s.t, func() error {
			err := step.until()
			if refused, _ = firstRefused.Load().(string); refused != "" {
				return nil
			}
			return err
		})
		if refused != "" {
			break
		}
	}
	return refused
}

func (s space) hasRepeatedEvent() error {
	var events eventsv1.EventList
	err := s.Client.List(s.t.Context(), &events, client.InNamespace(s.namespace))
	if err == nil && !slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool { return e.Series != nil }) {
		return errors.New("no Event has been repeated")
	}
	return err
}
