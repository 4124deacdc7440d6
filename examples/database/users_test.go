package main

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/valkey"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func (f *fleet) createUser(name, reason string) *dbv1.DatabaseUser {
	f.t.Helper()
	user := &dbv1.DatabaseUser{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: name},
		Spec:       dbv1.DatabaseUserSpec{Database: "db", Keys: "cart:*"},
	}
	f.must(f.Client.Create(f.t.Context(), user))
	reconciletest.Eventually(f.t, func() error {
		return hasReason(user, get(f, name, user).Status.Conditions, reason, "")
	})
	return user
}

func TestUserIsKeptInEveryServerUntilItIsDeleted(t *testing.T) {
	f, ctx := newFleet(t, "db"), t.Context()
	user := f.createUser("shop", apply.ReasonReady)
	password := f.password("shop-user")
	shop := func(pod string, command ...any) error {
		return valkey.Server{Host: f.server(pod).Host, User: "shop", Password: password}.Do(ctx, command...).Err()
	}
	isRefused := func(pod string, command ...any) error {
		if shop(pod, command...) == nil {
			return fmt.Errorf("%s allows %v", pod, command)
		}
		return nil
	}
	mayWrite := func() error {
		return errors.Join(shop("db-0", "SET", "cart:1", "x"), shop("db-1", "EXISTS", "cart:1"),
			isRefused("db-0", "SET", "order:1", "x"), isRefused("db-1", "EXISTS", "order:1"), isRefused("db-0", "FLUSHALL"))
	}
	f.mgr.Converges(t, mayWrite)

	// One server is edited by hand, and the other forgets its users in a restart.
	f.must(f.server("db-0").Do(ctx, "ACL", "SETUSER", "shop", "allkeys").Err())
	f.kubelet.Kill("db-1")()
	reconciletest.Eventually(t, mayWrite)

	f.patch("shop", user, `{"spec": {"readOnly": true}}`)
	reconciletest.Eventually(t, func() error {
		return errors.Join(shop("db-0", "GET", "cart:1"), isRefused("db-0", "SET", "cart:1", "y"))
	})

	f.must(f.Client.Delete(ctx, user))
	reconciletest.Eventually(t, func() error { return reconciletest.Gone(ctx, f.Client, user) })
	for _, pod := range []string{"db-0", "db-1"} {
		names, err := f.server(pod).Do(ctx, "ACL", "USERS").StringSlice()
		f.must(err)
		f.equal("the users of "+pod, fmt.Sprint(names), "[default]")
	}
}

// The pod of a lost node still reads as running, for minutes or for ever.
func TestUserReachesTheOtherServersWhileOneIsDead(t *testing.T) {
	f, ctx := newFleet(t, "db"), t.Context()
	user := f.createUser("shop", apply.ReasonReady)
	survivor := f.server("db-1")
	shop := valkey.Server{Host: survivor.Host, User: "shop", Password: f.password("shop-user")}
	mayWrite := func() error { return shop.Do(ctx, "SET", "cart:1", "x").Err() }

	restart := f.kubelet.Kill("db-0")
	namesTheDeadServer := func() error {
		return hasReason(user, get(f, "shop", user).Status.Conditions, operator.ReasonActionFailed, f.server("db-0").Host)
	}
	reconciletest.Eventually(t, namesTheDeadServer)
	f.must(survivor.Do(ctx, "ACL", "DELUSER", "shop").Err())
	reconciletest.Eventually(t, mayWrite)
	reconciletest.Eventually(t, namesTheDeadServer)

	restart()
	reconciletest.Eventually(t, func() error {
		return hasReason(user, get(f, "shop", user).Status.Conditions, apply.ReasonReady, "")
	})
}

func TestUserCannotTakeTheAdministratorsNameAndOutlivesItsDatabase(t *testing.T) {
	f, ctx := newFleet(t, "db"), t.Context()
	intruder := f.createUser("default", apply.ReasonNameTaken)
	f.must(f.Client.Delete(ctx, intruder))
	reconciletest.Eventually(t, func() error { return reconciletest.Gone(ctx, f.Client, intruder) })
	f.equal("the primary, as the administrator finds it", f.primary(), "db-0")

	user := f.createUser("shop", apply.ReasonReady)
	f.must(f.Client.Delete(ctx, get(f, "db", &dbv1.Database{})))
	reconciletest.Eventually(t, func() error {
		return hasReason(user, get(f, "shop", user).Status.Conditions, "NoDatabase", "")
	})
	secret := get(f, "shop-user", &corev1.Secret{})
	f.must(f.Client.Delete(ctx, user))
	reconciletest.Eventually(t, func() error {
		return errors.Join(reconciletest.Gone(ctx, f.Client, user), reconciletest.Gone(ctx, f.Client, secret))
	})
}
