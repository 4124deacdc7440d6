// These tests run unchanged against mockgen's mocks and against ours.
package corev1mock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/mock/gomock"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"example.com/scratch/generated/corev1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

var (
	_ corev1ctrl.SecretReconciler         = (*MockSecretReconciler)(nil)
	_ corev1ctrl.SecretDeletionReconciler = (*MockSecretDeletionReconciler)(nil)
	_ corev1ctrl.SecretFinalizer          = (*MockSecretFinalizer)(nil)
	_ corev1ctrl.SecretReconcileLoop      = (*MockSecretReconcileLoop)(nil)

	ctx     = context.Background()
	secret  = &corev1.Secret{Type: "one"}
	later   = reconcile.Result{RequeueAfter: time.Minute}
	errBoom = errors.New("boom")
)

func TestResults(t *testing.T) {
	mock := NewMockSecretReconciler(gomock.NewController(t))
	expect := func() *MockSecretReconcilerReconcileSecretCall { return mock.EXPECT().ReconcileSecret(ctx, secret) }
	runs := 0
	action := func(_ context.Context, obj *corev1.Secret) (reconcile.Result, error) {
		if obj == secret {
			runs++
		}
		return later, errBoom
	}
	check := func(result reconcile.Result, err error) {
		t.Helper()
		if gotResult, gotErr := mock.ReconcileSecret(ctx, secret); gotResult != result || gotErr != err {
			t.Errorf("got %v, %v; want %v, %v", gotResult, gotErr, result, err)
		}
	}

	expect()
	check(reconcile.Result{}, nil)
	expect().Return(later, nil).Times(2)
	check(later, nil)
	check(later, nil)
	expect().Do(action)
	check(reconcile.Result{}, nil)
	expect().Do(action).Return(reconcile.Result{}, errBoom)
	check(reconcile.Result{}, errBoom)
	expect().DoAndReturn(action)
	check(later, errBoom)
	if runs != 3 {
		t.Errorf("the action ran %d times", runs)
	}
}

func TestVariadicArguments(t *testing.T) {
	ctrl := gomock.NewController(t)
	loop, rec := NewMockSecretReconcileLoop(ctrl), NewMockSecretReconciler(ctrl)
	first, second := predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}
	loop.EXPECT().RunSecretReconciler(ctx, rec).Return(errBoom)
	loop.EXPECT().RunSecretReconciler(ctx, rec, first, gomock.Any()).DoAndReturn(
		func(_ context.Context, _ corev1ctrl.SecretReconciler, predicates ...predicate.Predicate) error {
			return fmt.Errorf("%d predicates", len(predicates))
		})

	if err := loop.RunSecretReconciler(ctx, rec, first, second); err.Error() != "2 predicates" {
		t.Error(err)
	}
	if err := loop.RunSecretReconciler(ctx, rec); err != errBoom {
		t.Error(err)
	}
}

// panicker ends a call at its first failure.
type panicker struct{}

func (panicker) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (panicker) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestFailuresPointAtTheTest(t *testing.T) {
	for name, test := range map[string]struct {
		misuse func(*gomock.Controller, *MockSecretFinalizer)
		want   string
	}{
		"another mock": {func(ctrl *gomock.Controller, mock *MockSecretFinalizer) {
			NewMockSecretFinalizer(ctrl).EXPECT().SecretFinalizerName()
			mock.SecretFinalizerName()
		}, "Unexpected call to *corev1mock.MockSecretFinalizer.SecretFinalizerName"},
		"another argument": {func(_ *gomock.Controller, mock *MockSecretFinalizer) {
			mock.EXPECT().FinalizeSecret(ctx, secret)
			mock.FinalizeSecret(ctx, &corev1.Secret{})
		}, "doesn't match the argument at index 1"},
		"another order": {func(_ *gomock.Controller, mock *MockSecretFinalizer) {
			gomock.InOrder(mock.EXPECT().SecretFinalizerName().Return("a"), mock.EXPECT().FinalizeSecret(ctx, secret))
			mock.FinalizeSecret(ctx, secret)
		}, "doesn't have a prerequisite call satisfied"},
		"no call": {func(ctrl *gomock.Controller, mock *MockSecretFinalizer) {
			mock.EXPECT().ReconcileSecret(ctx, secret)
			ctrl.Finish()
		}, "missing call(s)"},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				message := fmt.Sprint(recover())
				places := strings.Count(message, ".go:")
				if !strings.Contains(message, test.want) || places == 0 || places != strings.Count(message, "behaviour_test.go:") {
					t.Errorf("the failure is: %s", message)
				}
			}()
			ctrl := gomock.NewController(panicker{})
			test.misuse(ctrl, NewMockSecretFinalizer(ctrl))
		})
	}
}
