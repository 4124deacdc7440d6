package mirror

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/generated/corev1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// followMembers serves each member cluster for as long as its Secret is there.
func (m Mirror) followMembers(ctx context.Context, hub manager.Manager) error {
	return corev1ctrl.NewSecretReconcileLoop("members", hub, reconcile.Options{
		// The label is not asked for here, because the fleet must see it go.
		Manages: func(secret client.Object) bool { return secret.GetNamespace() == m.Home },
		// A member that does not answer holds a worker until the connection times out.
		Controller: controller.Options{MaxConcurrentReconciles: 8},
	}).RunSecretReconciler(ctx, &fleet{connect: func(name string, config *rest.Config) (func(), error) {
		return m.serveMember(ctx, hub, name, config)
	}})
}

func (m Mirror) serveMember(
	ctx context.Context, hub manager.Manager, name string, config *rest.Config,
) (stop func(), err error) {
	ctx, stop = context.WithCancel(ctx)
	member, err := cluster.New(config, func(o *cluster.Options) {
		o.Scheme = hub.GetScheme()
		o.Cache.ByObject = map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: m.copySelector()}}
	})
	if err == nil {
		go func() {
			if err := member.Start(ctx); err != nil {
				log.FromContext(ctx).Error(err, "The member's cache failed", "member", name)
			}
		}()
		// Reads of the cache fail until it has started.
		member.GetCache().WaitForCacheSync(ctx)
		err = m.serve(ctx, hub, name+"/", member)
	}
	if err != nil {
		stop()
	}
	return stop, err
}

// A fleet keeps one connection for each member's Secret.
type fleet struct {
	connect func(name string, config *rest.Config) (stop func(), err error)
	members sync.Map // name to connection
}

type connection struct {
	kubeconfig []byte
	stop       func()
}

func (f *fleet) ReconcileSecret(_ context.Context, secret *corev1.Secret) (reconcile.Result, error) {
	isMember, kubeconfig := secret.Labels[MemberLabel] == "true", secret.Data[KubeconfigKey]
	current, connected := f.members.Load(secret.Name)
	if connected && isMember && bytes.Equal(current.(connection).kubeconfig, kubeconfig) {
		return reconcile.Result{}, nil
	}
	f.disconnect(secret.Name)
	if !isMember {
		return reconcile.Result{}, nil
	}
	config, err := parseKubeconfig(kubeconfig)
	if err != nil {
		return reconcile.Result{}, ctrlreconcile.TerminalError(fmt.Errorf("member %s: %w", secret.Name, err))
	}
	stop, err := f.connect(secret.Name, config)
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("member %s: %w", secret.Name, err)
	}
	f.members.Store(secret.Name, connection{kubeconfig, stop})
	return reconcile.Result{}, nil
}

// ReconcileSecretDeletion is enough here, and a finalizer is not needed: a connection does not outlive the process.
func (f *fleet) ReconcileSecretDeletion(_ context.Context, req reconcile.Request) error {
	f.disconnect(req.Name)
	return nil
}

func (f *fleet) disconnect(name string) {
	if current, ok := f.members.LoadAndDelete(name); ok {
		current.(connection).stop()
	}
}
