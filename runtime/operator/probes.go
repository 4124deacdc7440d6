package operator

import (
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/webhooks"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/readiness"
)

// addProbes makes the operator ready once it has the rights to start, and the API server can call its webhooks.
// Readiness waits neither for the Lease nor for the caches: every replica serves webhooks, and a cache may
// need a conversion.
func (p *program) addProbes(mgr manager.Manager, options manager.Options, server *webhooks.Server) error {
	client, err := authorization.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	rights := &readiness.Rights{
		Reviews: client.SelfSubjectAccessReviews(), Mapper: mgr.GetRESTMapper(), Logger: mgr.GetLogger(),
		Unconfirmed: leaseRights(options),
	}
	for _, c := range p.controllers {
		rights.Unconfirmed = append(rights.Unconfirmed, c.core().watchRights()...)
	}
	return errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("rights", rights.Check),
		mgr.AddReadyzCheck("webhooks", server.Ready),
	)
}

func leaseRights(options manager.Options) []readiness.Right {
	if !options.LeaderElection || options.LeaderElectionResourceLockInterface != nil {
		return nil
	}
	lease := schema.GroupKind{Group: coordinationv1.GroupName, Kind: "Lease"}
	namespaces := []string{options.LeaderElectionNamespace}
	return []readiness.Right{
		{Verb: "create", Kind: lease, Namespaces: namespaces},
		{Verb: "get", Kind: lease, Namespaces: namespaces, Name: options.LeaderElectionID},
		{Verb: "update", Kind: lease, Namespaces: namespaces, Name: options.LeaderElectionID},
	}
}

// watchRights returns the rights to the watches that start with the controller, if those are in the manager's cluster.
func (c *core) watchRights() []readiness.Right {
	if c.options.Loop.Cluster != nil {
		return nil
	}
	var rights []readiness.Right
	for _, kind := range append(binding.GroupKinds(c.Owns), c.For.GVK.GroupKind()) {
		for _, verb := range []string{"list", "watch"} {
			rights = append(rights, readiness.Right{Verb: verb, Kind: kind, Namespaces: c.dependentNamespaces()})
		}
	}
	return rights
}
