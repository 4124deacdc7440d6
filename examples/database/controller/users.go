package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/examples/database/valkey"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
)

// RenderDatabaseUser gives a user a password.
func (Renderer) RenderDatabaseUser(
	_ context.Context, user *dbv1.DatabaseUser, _ dbv1ctrl.DatabaseUserReader,
) (dbv1ctrl.DatabaseUserObjects, error) {
	return dbv1ctrl.DatabaseUserObjects{Secrets: []*corev1.Secret{generatedPassword(user.Name + "-user")}}, nil
}

// DatabaseUserActions keeps the user in each running server of its Database.
func (Renderer) DatabaseUserActions(
	ctx context.Context, user *dbv1.DatabaseUser, read dbv1ctrl.DatabaseUserReader,
) ([]operator.Action, error) {
	servers, err := runningServers(ctx, user.Spec.Database, read)
	if err != nil {
		return nil, err
	}
	want := map[string]valkey.User{}
	if user.DeletionTimestamp == nil { // Its Secret may be gone otherwise.
		secret, err := read.GetSecret(ctx, client.ObjectKey{Name: user.Name + "-user"})
		if err != nil || len(servers) == 0 {
			return []operator.Action{operator.Wait("NoDatabase", user.Spec.Database+" has no running instance")}, err
		}
		password := string(secret.Data[passwordKey])
		want[user.Name] = valkey.User{Password: password, Keys: user.Spec.Keys, ReadOnly: user.Spec.ReadOnly}
	}
	return []operator.Action{operator.Sync(operator.External[valkey.User]{
		Kind: "user of " + user.Namespace + "/" + user.Spec.Database, Want: want, Every: 2 * time.Second,
		Check: servers.CheckUser, Put: servers.PutUser, Delete: servers.DeleteUser,
	})}, nil
}
