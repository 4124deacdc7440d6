package verify

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A server is the control plane, with what dry runs need.
type server struct {
	*reconciletest.Cluster
	// namespace stays empty.
	namespace string
	applier   *apply.Applier
	inputs    *inputs.Server
}

func (v *verifier) connect(c *reconciletest.Cluster) (*server, error) {
	if !c.Client.Scheme().Recognizes(v.controller.For.GVK) {
		return nil, fmt.Errorf("the cluster lacks the Go type of %s: give it the controller's AddToScheme",
			v.controller.For.GVK.Kind)
	}
	// The connection is never started, so it watches nothing and records no Event.
	connection, err := cluster.New(c.Config, func(options *cluster.Options) { options.Scheme = v.scheme })
	if err != nil {
		return nil, err
	}
	s := &server{Cluster: c, namespace: c.Namespace(v.t)}
	s.applier, err = v.controller.NewApplier(connection)
	if err != nil {
		return nil, err
	}
	s.inputs, err = inputs.Connect(connection, inputs.ServerOptions{NoPolls: true})
	return s, err
}

// admit creates an owner in a dry run, and returns it with the server's defaults and nothing else of the server's.
func (s *server) admit(ctx context.Context, owner map[string]any) (map[string]any, error) {
	created := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(owner)}
	created.SetNamespace(s.namespace)
	if err := s.Client.Create(ctx, created, client.DryRunAll, client.FieldValidation("Strict")); err != nil {
		return nil, err
	}
	created.Object["metadata"] = runtime.DeepCopyJSONValue(owner["metadata"])
	if status, written := owner["status"]; written {
		created.Object["status"] = runtime.DeepCopyJSONValue(status)
	}
	return created.Object, nil
}
