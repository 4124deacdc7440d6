package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestObjectThatVanishesDuringAPassIsNoFailure(t *testing.T) {
	for name, n := range map[string]int32{"before the finalizer": 1, "before the status": 2} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			f.onReconcile, f.onFinalize = setNote("seen"), succeed
			f.create("w")
			m := f.run(beforeWrite(n, func() {
				f.patch("w", `{"metadata":{"finalizers":null}}`)
				f.delete("w")
			}))
			f.awaitCall("deletion w")
			f.expect(reconciletest.Gone(t.Context(), f.Client, f.widget("w")))
			f.wantNoErrorLogged(m)
		})
	}
}

func TestObjectRecreatedDuringAPassIsUntouched(t *testing.T) {
	for name, n := range map[string]int32{"before adding the finalizer": 1, "before the status": 2, "before removing the finalizer": 3} {
		t.Run(name, func(t *testing.T) {
			f := parallelFixture(t)
			old := f.create("w")
			f.options.Manages = func(obj client.Object) bool { return obj.GetName() != "w" || obj.GetUID() == old.UID }
			f.onReconcile, f.onFinalize = setNote("seen"), succeed
			replaced := make(chan *Widget, 1)
			m := f.run(beforeWrite(n, func() {
				f.patch("w", `{"metadata":{"finalizers":null}}`)
				f.expect(client.IgnoreNotFound(f.Client.Delete(t.Context(), old)))
				successor := f.widget("w")
				if n == 3 {
					successor.Finalizers = []string{ours}
				}
				f.expect(f.Client.Create(t.Context(), successor))
				replaced <- successor
			}))
			if n == 3 {
				f.awaitNote("w", "seen")
				f.delete("w")
			}
			successor := <-replaced
			m.Resync(t)
			f.expect(differ("resourceVersion", successor.ResourceVersion, f.get("w").ResourceVersion))
			f.wantNoErrorLogged(m)
		})
	}
}

func TestFailuresAreRetriedUnlessTerminal(t *testing.T) {
	for name, tc := range map[string]struct {
		fail  func() error
		calls int
	}{
		"an error": {func() error { return errors.New("broken") }, 2},
		"a panic":  {func() error { panic("broken") }, 2},
		"a terminal error beside another": {func() error {
			return errors.Join(ctrlreconcile.TerminalError(errors.New("hopeless")), errors.New("broken"))
		}, 2},
		"a terminal error": {func() error { return fmt.Errorf("wrapped: %w", ctrlreconcile.TerminalError(errors.New("broken"))) }, 1},
	} {
		for _, verb := range []string{"reconcile", "finalize", "deletion"} {
			t.Run(name+" in "+verb, func(t *testing.T) {
				f := parallelFixture(t)
				f.options.Controller.RateLimiter = stepLimiter(1)
				var want []string
				switch verb {
				case "reconcile":
					f.onReconcile = onWidget(first(tc.fail))
				case "finalize":
					f.onFinalize, want = onWidget(first(tc.fail)), []string{"reconcile"}
				case "deletion":
					f.onDeletion, want = first(tc.fail), []string{"reconcile"}
				}
				m := f.run()
				if verb == "finalize" {
					f.create("w", theirs)
				} else {
					f.create("w")
				}
				if f.awaitCall("reconcile w"); verb != "reconcile" {
					f.delete("w")
				}
				f.awaitLog(m, "Reconciler error", "broken")
				f.wantCalls("w", append(want, slices.Repeat([]string{verb}, tc.calls)...)...)
			})
		}
	}
}

func TestLeavingAFilteredCacheIsNoDeletion(t *testing.T) {
	f := parallelFixture(t)
	m := f.run(inShard("a"))
	f.create("w")
	f.awaitCalls("reconcile w")
	f.patch("w", `{"metadata":{"labels":{"shard":"b"}}}`)
	f.wantCalls("w", "reconcile")
	f.expect(differ("reads of it", 1, strings.Count(fmt.Sprint(m.Requests(reconciletest.Read)), "/widgets/w")))
}

func TestRefusedWriteOfASecretDoesNotLogItsValues(t *testing.T) {
	f := parallelFixture(t)
	secret := &corev1.Secret{ObjectMeta: f.meta("s"), Data: map[string][]byte{"password": []byte("hunter2")}}
	const encoded = "aHVudGVyMg=="
	f.must(f.Client.Create(t.Context(), secret))
	f.must(f.Client.Create(t.Context(), &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: f.namespace},
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: f.namespace}},
				ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.Update},
					Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}},
				}}},
			},
			Validations: []admissionv1.Validation{{Expression: "false", MessageExpression: "'too weak: ' + object.data.password"}},
		},
	}))
	f.must(f.Client.Create(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: f.namespace},
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: f.namespace, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}))
	reconciletest.Eventually(t, func() error {
		return holds(fmt.Sprint(f.Client.Patch(t.Context(), secret, mergePatch(`{}`), client.DryRunAll)), encoded)
	})

	m := f.runWith(func(ctx context.Context, mgr manager.Manager) error {
		return reconcile.NewLoop[corev1.Secret]("secrets", mgr, reconcile.Options{}).Run(ctx, reconcile.Handler[*corev1.Secret]{
			Reconcile:     idle[*corev1.Secret],
			FinalizerName: ours,
			Finalize:      func(context.Context, *corev1.Secret) error { return nil },
		})
	})
	f.awaitLog(m, "adding finalizer "+ours, "422 Invalid")
	if strings.Contains(m.Log(), encoded) {
		t.Error("the log holds the Secret's value")
	}
}
