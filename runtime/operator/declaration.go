package operator

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// A Declaration is what codegen.yaml says about one controller.
type Declaration struct {
	// Operator is the field manager, and the name of the Lease.
	Operator string
	// Name shows in logs and metrics.
	Name        string
	For         Kind
	Owns, Reads []Kind
}

// A Kind is a kind of the cluster, and its Go types.
type Kind struct {
	gvk          schema.GroupVersionKind
	object, list reflect.Type
}

// KindOf returns the kind that is named after the struct S, and whose list is the struct L.
func KindOf[S, L any, _ objectOf[S], _ listOf[L]](group, version string) Kind {
	object := reflect.TypeFor[S]()
	return Kind{schema.GroupVersionKind{Group: group, Version: version, Kind: object.Name()}, object, reflect.TypeFor[L]()}
}

type (
	objectOf[S any] interface {
		*S
		client.Object
	}
	listOf[L any] interface {
		*L
		client.ObjectList
	}
)

func (k Kind) newObject() client.Object { return reflect.New(k.object).Interface().(client.Object) }

func listKind(kind schema.GroupVersionKind) schema.GroupVersionKind {
	return kind.GroupVersion().WithKind(kind.Kind + "List")
}

func idOf(kind schema.GroupVersionKind, key client.ObjectKey) apply.ID {
	return apply.ID{Group: kind.Group, Kind: kind.Kind, Namespace: key.Namespace, Name: key.Name}
}

// matches reports whether obj, typed or unstructured, is of the kind in any version.
func (k Kind) matches(obj client.Object) bool {
	_, untyped := obj.(runtime.Unstructured)
	return !untyped && reflect.TypeOf(obj).Elem() == k.object || obj.GetObjectKind().GroupVersionKind().GroupKind() == k.gvk.GroupKind()
}

// find returns the kind among kinds that obj is of.
func find(kinds []Kind, obj client.Object) (Kind, bool) {
	i := slices.IndexFunc(kinds, func(k Kind) bool { return k.matches(obj) })
	if i < 0 {
		return Kind{}, false
	}
	return kinds[i], true
}

func (d Declaration) readable() []Kind { return slices.Concat(d.Owns, d.Reads) }

// workloads returns the owned kinds whose rollouts are paced.
func (d Declaration) workloads() []Kind {
	return slices.DeleteFunc(slices.Clone(d.Owns), func(k Kind) bool {
		return k.gvk.Group != "apps" || !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, k.gvk.Kind)
	})
}

// isPodInput reports whether kind is ConfigMap or Secret.
func isPodInput(kind schema.GroupKind) bool {
	return kind.Group == "" && (kind.Kind == "ConfigMap" || kind.Kind == "Secret")
}

func (d Declaration) addToScheme(scheme *runtime.Scheme) error {
	for _, k := range append(d.readable(), d.For) {
		// The scheme would panic.
		if other, ok := scheme.AllKnownTypes()[k.gvk]; ok && other != k.object {
			return fmt.Errorf("the scheme has %s from %s, but the controller is generated for %s", k.gvk.GroupKind(), other.PkgPath(), k.object.PkgPath())
		}
		scheme.AddKnownTypeWithName(k.gvk, k.newObject())
		scheme.AddKnownTypeWithName(listKind(k.gvk), reflect.New(k.list).Interface().(runtime.Object))
		metav1.AddToGroupVersion(scheme, k.gvk.GroupVersion())
	}
	return nil
}

// checkOwned refuses an object that the generated role gives no right to create.
func (d Declaration) checkOwned(objects []client.Object) error {
	for _, obj := range objects {
		if _, owned := find(d.Owns, obj); owned {
			continue
		}
		kind := obj.GetObjectKind().GroupVersionKind().GroupKind()
		if kind.Kind == "" {
			kind.Kind = reflect.TypeOf(obj).Elem().Name()
		}
		return terminal.Mark(fmt.Errorf("%s %q is among the Manifests, but its kind is not owned: "+
			"add %s to `owns` of %s in codegen.yaml, and generate again", kind.Kind, obj.GetName(), kind, d.For.gvk.Kind))
	}
	return nil
}
