package merge

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// ForUpdate makes desired safe to send in an Update of current. It carries into desired:
//
//   - the server's metadata, resourceVersion included;
//   - others' labels and annotations (desired wins a clash), finalizers and owners;
//   - a Deployment's revision annotation;
//   - a Service's cluster IPs and IP families, unless the new type or clusterIP: None forbids them, and node ports;
//   - a ServiceAccount's secrets and imagePullSecrets, beside the desired ones;
//   - replicas, a caBundle, and a claim's volumeName and storageClassName, where unset;
//   - an aggregated ClusterRole's rules.
//
// Each object may be typed or unstructured. current is never changed, and desired
// is not changed by a call that fails. A malformed object gives an error with the
// field's path.
func ForUpdate(current, desired client.Object) error {
	from, err := content(current)
	if err != nil {
		return fmt.Errorf("current object: %w", err)
	}
	into, err := content(desired)
	if err != nil {
		return fmt.Errorf("desired object: %w", err)
	}
	kind := kindOf(desired)
	if other := kindOf(current); other.Kind != kind.Kind {
		return fmt.Errorf("cannot merge a %s into a %s", other.Kind, kind.Kind)
	}
	for key, carry := range metadata {
		if err := walk(from, into, nil, at("metadata."+key), carry); err != nil {
			return err
		}
	}
	for _, f := range For(kind).all() {
		if err := f.visit(from, into, f.carry); err != nil {
			return err
		}
	}
	return store(into, desired)
}

var metadata = map[string]func(site) error{
	"uid":                        field{holder: controlled}.carry,
	"resourceVersion":            field{holder: controlled}.carry,
	"generation":                 field{holder: controlled}.carry,
	"creationTimestamp":          field{holder: controlled}.carry,
	"deletionTimestamp":          field{holder: controlled}.carry,
	"deletionGracePeriodSeconds": field{holder: controlled}.carry,
	"managedFields":              field{holder: controlled}.carry,
	"labels":                     overlay,
	"annotations":                overlay,
	"finalizers":                 func(s site) error { return union(s, func(finalizer any) any { return finalizer }) },
	"ownerReferences":            func(s site) error { return union(s, by("uid")) },
}

func overlay(s site) error {
	current, desired, err := values[map[string]any](s, "an object")
	if err == nil && len(current) > 0 {
		merged := maps.Clone(current) // The kind's rules read current next.
		maps.Copy(merged, desired)
		s.desired[s.key] = merged
	}
	return err
}

// content returns a copy of obj as untyped data.
func content(obj client.Object) (map[string]any, error) {
	if obj == nil || reflect.ValueOf(obj).IsNil() {
		return nil, errors.New("it is nil")
	}
	untyped, err := convert.ToUnstructured(obj)
	return untyped.Object, err
}

// store makes obj the object that content describes, and leaves it as it is on failure.
func store(content map[string]any, obj client.Object) error {
	target := reflect.ValueOf(obj).Elem()
	merged := reflect.New(target.Type())
	untyped := &unstructured.Unstructured{Object: content}
	if err := convert.Into(untyped, merged.Interface().(runtime.Object)); err != nil {
		return err
	}
	target.Set(merged.Elem())
	return nil
}

// kindOf needs no scheme: typed objects rarely carry their kind, but Kubernetes'
// own types are named after it.
func kindOf(obj client.Object) schema.GroupKind {
	if kind := obj.GetObjectKind().GroupVersionKind().GroupKind(); !kind.Empty() {
		return kind
	}
	goType := reflect.TypeOf(obj).Elem()
	for kind := range table {
		if kind.Kind == goType.Name() && strings.HasPrefix(goType.PkgPath(), "k8s.io/") {
			return kind
		}
	}
	return schema.GroupKind{Group: goType.PkgPath(), Kind: goType.Name()}
}
