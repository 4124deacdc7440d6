package bench

import (
	"context"
	"sync"

	"github.com/fluxcd/cli-utils/pkg/object"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// startFlux normalises, labels and applies a set, and deletes what has left it. The
// package leaves the inventory to its caller; this one is in memory, and so costs no request.
func startFlux(ctx context.Context, c cluster.Cluster, _ setting) (pass, error) {
	manager := ssa.NewResourceManager(c.GetClient(), nil, ssa.Owner{Field: fieldManager, Group: "example.com"})
	manager.SetConcurrency(workers)
	var inventories sync.Map
	return func(owner client.Object, set []client.Object) error {
		objects, err := untyped(c.GetScheme(), set)
		if err != nil {
			return err
		}
		if err := normalize.UnstructuredList(objects); err != nil {
			return err
		}
		manager.SetOwnerLabels(objects, owner.GetName(), owner.GetNamespace())
		if _, err := manager.ApplyAllStaged(ctx, objects, ssa.DefaultApplyOptions()); err != nil {
			return err
		}

		inventory := object.UnstructuredSetToObjMetadataSet(objects)
		previous, _ := inventories.Swap(owner.GetUID(), inventory)
		before, _ := previous.(object.ObjMetadataSet)
		options := ssa.DefaultDeleteOptions()
		options.Inclusions = manager.GetOwnerLabels(owner.GetName(), owner.GetNamespace())
		_, err = manager.DeleteAll(ctx, stubs(before.Diff(inventory)), options)
		return err
	}, nil
}

func stubs(ids object.ObjMetadataSet) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, id := range ids {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(id.GroupKind.WithVersion("v1"))
		obj.SetNamespace(id.Namespace)
		obj.SetName(id.Name)
		objects = append(objects, obj)
	}
	return objects
}
