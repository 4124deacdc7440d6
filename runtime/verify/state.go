package verify

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/vary"
)

// readyField stands for the reason of the controller's condition.
var readyField = flat.Field{Object: statusObject, Path: "the reason"}

// objects returns what is in the scenario's namespace, of the kinds that the controller declares, apart from
// the inputs and the owner. Outside a namespace, it returns only the controller's dependents.
func (s *scenario) objects() (all []*unstructured.Unstructured) {
	listed := map[schema.GroupKind]bool{}
	for _, kind := range s.controller.Readable() {
		if listed[kind.GVK.GroupKind()] {
			continue
		}
		listed[kind.GVK.GroupKind()] = true
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GVK)
		err := s.server.Client.List(s.t.Context(), list, client.InNamespace(append(s.namespaces(), "")[0]))
		if !meta.IsNoMatchError(err) {
			s.must(err)
		}
		for i := range list.Items {
			if s.isMade(&list.Items[i]) {
				all = append(all, &list.Items[i])
			}
		}
	}
	return all
}

// isMade reports whether an object is there because of the controller, and is meant to follow the owner.
func (s *scenario) isMade(obj *unstructured.Unstructured) bool {
	isInput := func(input client.Object) bool { return describe(input.(*unstructured.Unstructured)) == describe(obj) }
	_, isDependent := obj.GetLabels()[wellknown.ManagerLabel]
	_, isReleased := obj.GetAnnotations()[wellknown.ReleasedAnnotation]
	switch {
	case isReleased || obj.GetUID() == s.owner.GetUID():
		return false
	case isDependent:
		isOurs := strings.Contains(obj.GetAnnotations()[wellknown.MemberAnnotation], s.ownerKey())
		return obj.GetNamespace() == s.namespace || s.spreads && isOurs
	}
	// Pods and claims are their workloads' doing.
	return obj.GetNamespace() == s.namespace && !slices.ContainsFunc(s.sample.inputs, isInput) &&
		!slices.Contains([]string{"Pod", "PersistentVolumeClaim"}, obj.GetKind())
}

// ownerKey is the end of the owner's key in a dependent's proof of membership.
func (s *scenario) ownerKey() string {
	return strings.Join([]string{s.owner.GetKind(), s.owner.GetNamespace(), s.owner.GetName() + `"`}, "/")
}

// state returns the fields that must not depend on how the owner came to its spec. x has that spec.
func (s *scenario) state(x *variant) flat.Fields {
	fields := flat.Fields{readyField: s.condition().Reason}
	for _, obj := range s.objects() {
		if _, isHook := obj.GetAnnotations()[wellknown.HookAnnotation]; isHook {
			continue // An install has other hooks than an upgrade.
		}
		content := maps.Clone(obj.Object)
		content["metadata"] = map[string]any{
			"name": obj.GetName(), "labels": asJSON(obj.GetLabels()), "annotations": asJSON(obj.GetAnnotations()),
		}
		delete(content, "status")
		fields.Add(describe(obj), content)
	}
	fields.Add(statusObject, map[string]any{"status": s.current().Object["status"]})

	state := flat.Fields{}
	for field, value := range fields {
		if !s.dependsOnHistory(field, x) {
			field.Object = strings.ReplaceAll(field.Object, s.namespace, offlineNamespace)
			state[field] = strings.ReplaceAll(value, s.namespace, offlineNamespace)
		}
	}
	return state
}

func (s *scenario) dependsOnHistory(field flat.Field, x *variant) bool {
	holds := func(parent string) bool { return vary.Within(field.Path, parent) }
	if field.Object == statusObject {
		return holds("status.conditions") || holds("status.observedGeneration") || slices.ContainsFunc(s.inert, holds)
	}
	// The applier keeps the replicas that a renderer stops setting.
	keptReplicas := field.Path == "spec.replicas" && x.fields[field] == ""
	return keptReplicas || strings.Contains(field.Path, wellknown.Domain) ||
		strings.Contains(field.Path, "deployment.kubernetes.io/")
}

func asJSON(texts map[string]string) map[string]any {
	content := make(map[string]any, len(texts))
	for key, text := range texts {
		content[key] = text
	}
	return content
}

// leftover returns an object that outlives the owner although nothing asked for that, or nil.
// The garbage collector, if it ran, would take those that have an owner reference.
func (s *scenario) leftover() *unstructured.Unstructured {
	for _, obj := range s.objects() {
		isKept := obj.GetAnnotations()[wellknown.KeepAnnotation] != "" || obj.GetLabels()[wellknown.ManagerLabel] != ""
		if len(obj.GetOwnerReferences()) == 0 && obj.GetDeletionTimestamp() == nil && !isKept {
			return obj
		}
	}
	return nil
}
