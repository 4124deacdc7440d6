package binding

import (
	"errors"
	"fmt"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
)

// AllVersions returns For, and then its other versions.
func (d Declaration) AllVersions() []Kind { return append([]Kind{d.For}, d.Versions...) }

// VersionOf returns the version of For that an owner says it has.
func (d Declaration) VersionOf(owner client.Object) (Kind, error) {
	stated := owner.GetObjectKind().GroupVersionKind()
	for _, version := range d.AllVersions() {
		if version.GVK == stated {
			return version, nil
		}
	}
	return Kind{}, fmt.Errorf("its apiVersion is %s, and only a cluster can convert that to %s",
		stated.GroupVersion(), d.For.GVK.GroupVersion())
}

// Convert returns a typed owner in another version of For, by way of the hub, as the operator's webhook does.
func (d Declaration) Convert(owner client.Object, to Kind) (client.Object, error) {
	if reflect.TypeOf(owner).Elem() == to.object {
		return owner, nil
	}
	hub, err := d.toHub(owner)
	if err != nil {
		return nil, err
	}
	converted := hub.(client.Object)
	if spoke, isSpoke := to.New().(conversion.Convertible); isSpoke {
		converted, err = spoke.(client.Object), spoke.ConvertFrom(hub)
	}
	converted.GetObjectKind().SetGroupVersionKind(to.GVK)
	return converted, err
}

func (d Declaration) toHub(owner client.Object) (conversion.Hub, error) {
	if hub, isHub := owner.(conversion.Hub); isHub {
		return hub, nil
	}
	spoke, isSpoke := owner.(conversion.Convertible)
	for _, version := range d.AllVersions() {
		if hub, isHub := version.New().(conversion.Hub); isHub && isSpoke {
			return hub, spoke.ConvertTo(hub)
		}
	}
	return nil, errors.New("its versions are not a hub and spokes")
}
