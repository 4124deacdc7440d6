package mirror

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/mock/gomock"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/generated/corev1ctrl"
	"github.com/reconcilergen/reconciler-gen/generated/corev1mock"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/applymock"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// These tests need no server. The fake client only stands for a cache to read from.

var home = Mirror{Home: "home"}

func sharedSecret(name string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: name, Labels: map[string]string{ShareLabel: "true"}},
		Data:       map[string][]byte{"key": []byte(name)},
	}
}

func copyIn(namespace, name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: name, Labels: map[string]string{copyLabel: "home"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace, Controller: new(true)}},
	}}
}

func holding(objects ...client.Object) client.Client {
	byName := func(obj client.Object) []string { return []string{obj.GetName()} }
	return fake.NewClientBuilder().WithObjects(objects...).WithIndex(&corev1.Secret{}, "metadata.name", byName).Build()
}

func TestFinalizerWaitsForTheCopiesOfItsSecretAlone(t *testing.T) {
	impostor := copyIn("team", "unused")
	impostor.OwnerReferences = nil

	var finalizer corev1ctrl.SecretFinalizer
	loop := corev1mock.NewMockSecretReconcileLoop(gomock.NewController(t))
	loop.EXPECT().RunSecretReconciler(gomock.Any(), gomock.Any()).DoAndReturn(
		func(_ context.Context, rec corev1ctrl.SecretReconciler, _ ...predicate.Predicate) error {
			finalizer = rec.(corev1ctrl.SecretFinalizer)
			return nil
		})
	if err := home.holdSources(t.Context(), loop, holding(copyIn("team", "copied"), impostor)); err != nil {
		t.Fatal(err)
	}

	if got := finalizer.SecretFinalizerName(); got != Finalizer {
		t.Errorf("the finalizer is %q", got)
	}
	for name, want := range map[string]error{"copied": reconcile.RetryAfter(time.Second), "unused": nil} {
		if got := finalizer.FinalizeSecret(t.Context(), sharedSecret(name)); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestLoopThatCannotRunIsReported(t *testing.T) {
	refusal := errors.New("refused")
	loop := corev1mock.NewMockSecretReconcileLoop(gomock.NewController(t))
	loop.EXPECT().RunSecretReconciler(gomock.Any(), gomock.Any()).Return(refusal)
	if err := home.holdSources(t.Context(), loop, holding()); !errors.Is(err, refusal) {
		t.Errorf("got %v, want %v", err, refusal)
	}
}

func TestOneFailingCopyHoldsUpNoOther(t *testing.T) {
	ctrl, taken := gomock.NewController(t), errors.New("taken")
	team := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{FromLabel: "home"}}}
	appliers := map[string]*applymock.MockApplier{}
	for _, name := range []string{"blocked", "fine", "revoked"} {
		appliers[name] = applymock.NewMockApplier(ctrl)
	}
	appliers["blocked"].EXPECT().Apply(gomock.Any(), team, gomock.Any()).Return(apply.Result{}, taken)
	appliers["fine"].EXPECT().Apply(gomock.Any(), team, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "fine", Labels: map[string]string{copyLabel: "home"}},
		Data:       map[string][]byte{"key": []byte("fine")},
	})
	appliers["revoked"].EXPECT().Delete(gomock.Any(), team)

	c := &copier{
		Mirror: home,
		hub:    holding(sharedSecret("blocked"), sharedSecret("fine")),
		target: holding(copyIn("team", "revoked"), copyIn("other", "elsewhere")),
		set:    func(name string) apply.Interface { return appliers[name] },
	}
	if _, err := c.ReconcileNamespace(t.Context(), team); !errors.Is(err, taken) {
		t.Errorf("got %v, want %v", err, taken)
	}
}

func TestLinkRemovesOnlyWhatItAdded(t *testing.T) {
	for _, tc := range []struct{ name, listed, added, wanted, wantListed, wantAdded string }{
		{"adds after theirs", "theirs", "", "b a", "theirs a b", "a b"},
		{"removes its own", "a theirs b", "a b", "b", "theirs b", "b"},
		{"does not claim one that they listed", "a", "", "a", "a", ""},
		{"leaves one that they listed", "a", "", "", "a", ""},
		{"puts back one that was removed", "", "a", "a", "a", "a"},
	} {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"added": tc.added}}}
		for name := range strings.FieldsSeq(tc.listed) {
			account.ImagePullSecrets = append(account.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
		link(account, "added", sets.New(strings.Fields(tc.wanted)...))
		var listed []string
		for _, entry := range account.ImagePullSecrets {
			listed = append(listed, entry.Name)
		}
		if got := strings.Join(listed, " "); got != tc.wantListed || account.Annotations["added"] != tc.wantAdded {
			t.Errorf("%s: lists %q and notes %q", tc.name, got, account.Annotations["added"])
		}
	}
}

func memberSecret(cluster, user string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: map[string]string{MemberLabel: "true"}},
		Data: map[string][]byte{KubeconfigKey: fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://east.invalid", %s}}]
users: [{name: u, user: {%s}}]
`, cluster, user)},
	}
}

func TestFleetFollowsAMembersSecret(t *testing.T) {
	var got []string
	f := &fleet{connect: func(name string, config *rest.Config) (func(), error) {
		got = append(got, "connect "+name+" with "+config.BearerToken)
		return func() { got = append(got, "stop "+config.BearerToken) }, nil
	}}
	unlabelled := memberSecret("", "token: two")
	unlabelled.Labels = nil
	for _, secret := range []*corev1.Secret{
		memberSecret("", "token: one"), memberSecret("", "token: one"), memberSecret("", "token: two"), unlabelled, memberSecret("", "token: three"),
	} {
		if _, err := f.ReconcileSecret(t.Context(), secret); err != nil {
			t.Fatal(err)
		}
	}
	if err := f.ReconcileSecretDeletion(t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Name: "east"}}); err != nil {
		t.Fatal(err)
	}
	want := []string{"connect east with one", "stop one", "connect east with two", "stop two", "connect east with three", "stop three"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFleetRefusesAKubeconfigThatReachesOutOrIsUnreadable(t *testing.T) {
	withData := func(data string) *corev1.Secret {
		secret := memberSecret("", "")
		secret.Data[KubeconfigKey] = []byte(data)
		return secret
	}
	f := &fleet{connect: func(string, *rest.Config) (func(), error) { return nil, errors.New("it connected") }}
	for want, secret := range map[string]*corev1.Secret{
		"sets exec":                  memberSecret("", "exec: {command: login}"),
		"sets auth-provider":         memberSecret("", "auth-provider: {name: oidc}"),
		"sets tokenFile":             memberSecret("", "tokenFile: token"),
		"sets client-certificate":    memberSecret("", "client-certificate: tls.crt"),
		"sets client-key":            memberSecret("", "client-key: tls.key"),
		"sets certificate-authority": memberSecret("certificate-authority: ca.crt", ""),
		`no key "kubeconfig"`:        withData(""),
		"cannot be parsed":           withData("users: [{name: u, user: {token: hunter2}}, {name: u, user: {token: hunter2}}]"),
		"incomplete":                 withData("users: []"),
	} {
		_, err := f.ReconcileSecret(t.Context(), secret)
		if text := fmt.Sprint(err); !errors.Is(err, ctrlreconcile.TerminalError(nil)) || !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("got %v, want a terminal error that says %q", err, want)
		}
	}
}
