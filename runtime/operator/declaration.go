package operator

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
)

func idOf(kind schema.GroupVersionKind, key client.ObjectKey) apply.ID {
	return apply.ID{Group: kind.Group, Kind: kind.Kind, Namespace: key.Namespace, Name: key.Name}
}

// find returns the kind among kinds that obj is of.
func find(kinds []binding.Kind, obj client.Object) (binding.Kind, bool) {
	i := slices.IndexFunc(kinds, func(k binding.Kind) bool { return k.Matches(obj) })
	if i < 0 {
		return binding.Kind{}, false
	}
	return kinds[i], true
}

// workloads returns the owned kinds whose rollouts are paced.
func (c *core) workloads() []binding.Kind {
	return slices.DeleteFunc(slices.Clone(c.Owns), func(k binding.Kind) bool {
		return k.GVK.Group != "apps" || !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, k.GVK.Kind)
	})
}

// checkOwned refuses an object that the generated role gives no right to create.
func (c *core) checkOwned(objects []client.Object) error {
	for _, obj := range objects {
		if _, owned := find(c.Owns, obj); owned {
			continue
		}
		kind := obj.GetObjectKind().GroupVersionKind().GroupKind()
		if kind.Kind == "" {
			kind.Kind = reflect.TypeOf(obj).Elem().Name()
		}
		return terminal.Mark(fmt.Errorf("%s %q is among the Manifests, but its kind is not owned: "+
			"add %s to `owns` of %s in codegen.yaml, and generate again",
			kind.Kind, obj.GetName(), kind, c.For.GVK.Kind))
	}
	return nil
}
