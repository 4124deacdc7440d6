package operator

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
)

// decodeOwner returns an owner from a file in the controller's version. It converts as the operator's webhook does.
func (c *core) decodeOwner(document *unstructured.Unstructured) (client.Object, error) {
	all := append([]binding.Kind{c.For}, c.Versions...)
	written := slices.IndexFunc(all, func(kind binding.Kind) bool { return kind.GVK == document.GroupVersionKind() })
	if written < 0 {
		return nil, fmt.Errorf("its apiVersion is %s, and only a cluster can convert that to %s",
			document.GetAPIVersion(), c.For.GVK.GroupVersion())
	}
	owner := all[written].New()
	if err := convert.Strictly(document.Object, owner); err != nil || written == 0 {
		return owner, err
	}

	hub, err := toHub(owner, all)
	if err != nil {
		return nil, err
	}
	converted := hub.(client.Object)
	if spoke, isSpoke := c.For.New().(conversion.Convertible); isSpoke {
		converted, err = spoke.(client.Object), spoke.ConvertFrom(hub)
	}
	converted.GetObjectKind().SetGroupVersionKind(c.For.GVK)
	return converted, err
}

func toHub(obj client.Object, versions []binding.Kind) (conversion.Hub, error) {
	if hub, isHub := obj.(conversion.Hub); isHub {
		return hub, nil
	}
	spoke, isSpoke := obj.(conversion.Convertible)
	for _, version := range versions {
		if hub, isHub := version.New().(conversion.Hub); isHub && isSpoke {
			return hub, spoke.ConvertTo(hub)
		}
	}
	return nil, errors.New("its versions are not a hub and spokes")
}
