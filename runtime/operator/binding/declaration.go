package binding

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// A Declaration is what codegen.yaml says about one controller.
type Declaration struct {
	// Operator is the field manager, and the name of the Lease.
	Operator string
	// Name shows in logs and metrics.
	Name        string
	For         Kind
	Owns, Reads []Kind
	// Patches, StatusPatches and Deletes are what the controller's actions may change.
	Patches, StatusPatches, Deletes []Kind
	// Versions are the other versions of For, if the operator converts between them.
	Versions []Kind
	// Admission says that the controller answers admission reviews of For.
	Admission bool
}

// Readable returns the kinds that the controller's reader can get. It may repeat a kind.
func (d Declaration) Readable() []Kind {
	return slices.Concat(d.Owns, d.Reads, d.Patches, d.StatusPatches, d.Deletes)
}

// ForInputs returns what the inputs of a pass need to know of d.
func (d Declaration) ForInputs() *inputs.Declaration {
	declared := &inputs.Declaration{Owner: d.For.GVK.Kind, Readable: GroupKinds(d.Readable())}
	for _, kind := range append(d.Readable(), d.For) {
		if kind.clusterScoped {
			declared.ClusterScoped = append(declared.ClusterScoped, kind.GVK.GroupKind())
		}
	}
	return declared
}

// GroupKinds returns kinds without their versions and Go types.
func GroupKinds(kinds []Kind) []schema.GroupKind {
	plain := make([]schema.GroupKind, len(kinds))
	for i, kind := range kinds {
		plain[i] = kind.GVK.GroupKind()
	}
	return plain
}

// Typed returns all the kinds in d that have a Go type.
func (d Declaration) Typed() []Kind {
	all := slices.Concat(d.Readable(), d.AllVersions())
	return slices.DeleteFunc(all, func(k Kind) bool { return k.object == nil })
}

// AddToScheme registers the Go types of all the kinds in d.
func (d Declaration) AddToScheme(scheme *runtime.Scheme) error {
	for _, k := range d.Typed() {
		// The scheme would panic.
		if other, ok := scheme.AllKnownTypes()[k.GVK]; ok && other != k.object {
			return fmt.Errorf("the scheme has %s from %s, but the controller is generated for %s",
				k.GVK.GroupKind(), other.PkgPath(), k.object.PkgPath())
		}
		listKind := k.GVK.GroupVersion().WithKind(k.GVK.Kind + "List")
		scheme.AddKnownTypeWithName(k.GVK, k.New())
		scheme.AddKnownTypeWithName(listKind, reflect.New(k.list).Interface().(runtime.Object))
		metav1.AddToGroupVersion(scheme, k.GVK.GroupVersion())
	}
	return nil
}

// A Kind is a kind of the cluster, and its Go types.
type Kind struct {
	GVK schema.GroupVersionKind
	// object and list are nil for a kind with no Go type.
	object, list  reflect.Type
	clusterScoped bool
}

// Object is a pointer to the struct S, which is a kind's Go type.
type Object[S any] interface {
	*S
	client.Object
}

type listOf[L any] interface {
	*L
	client.ObjectList
}

// KindOf returns the kind that is named after the struct S, and whose list is the struct L.
func KindOf[S, L any, _ Object[S], _ listOf[L]](group, version string) Kind {
	object := reflect.TypeFor[S]()
	return Kind{
		GVK:    schema.GroupVersionKind{Group: group, Version: version, Kind: object.Name()},
		object: object,
		list:   reflect.TypeFor[L](),
	}
}

// UntypedKind returns a kind that has no Go type.
func UntypedKind(group, version, kind string) Kind {
	return Kind{GVK: schema.GroupVersionKind{Group: group, Version: version, Kind: kind}}
}

// WithoutNamespace returns k as a cluster-scoped kind. That matters only where there is no cluster to ask.
func (k Kind) WithoutNamespace() Kind {
	k.clusterScoped = true
	return k
}

// ClusterScoped reports whether the kind is known to have no namespace.
func (k Kind) ClusterScoped() bool { return k.clusterScoped }

// Namespaced reports whether the kind is not known to be cluster-scoped.
func (k Kind) Namespaced() bool { return !k.clusterScoped }

// New returns an empty object of a kind that has a Go type.
func (k Kind) New() client.Object { return reflect.New(k.object).Interface().(client.Object) }

// Matches reports whether obj, typed or unstructured, is of the kind in any version.
func (k Kind) Matches(obj client.Object) bool {
	if _, untyped := obj.(runtime.Unstructured); !untyped && reflect.TypeOf(obj).Elem() == k.object {
		return true
	}
	return obj.GetObjectKind().GroupVersionKind().GroupKind() == k.GVK.GroupKind()
}
