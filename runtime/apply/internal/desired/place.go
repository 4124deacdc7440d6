package desired

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"

	pathcontent "k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/helm"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// normalise returns the normal form and the policy of obj, or says what is wrong with them.
func (s *Set) normalise(
	obj client.Object, kind schema.GroupVersionKind,
) (*unstructured.Unstructured, *object.Policy, error) {
	content, policy, err := object.Normalise(obj, kind, s.Memo.inherited)
	if err == nil {
		err = s.builder.checkQuantities(content)
	}
	if err == nil && policy.Hook == "" {
		err = checkNotAHook(content, policy)
	}
	if err == nil && policy.Reload && policy.Hook != object.Skip {
		err = checkReloadable(content, policy)
	}
	return content, policy.During(s.deleting).Shared(), err
}

func checkReloadable(content *unstructured.Unstructured, policy object.Policy) error {
	neverUpdated := policy.Hook != "" || policy.CreateOnly || content.GroupVersionKind().GroupKind() == object.Job
	if neverUpdated || object.PodTemplate(content.Object) == nil {
		return errors.New("apply.Reload is for a workload whose pod template can be updated, " +
			"such as a Deployment or StatefulSet")
	}
	return nil
}

// checkNotAHook finds a hook's policy on an object that is none.
func checkNotAHook(content *unstructured.Unstructured, policy object.Policy) error {
	// Manifests often keep a delete policy beside a hook annotation that a template has left out.
	translated := object.Annotation(content, helm.DeletePolicyAnnotation) != "" ||
		object.Annotation(content, "argocd.argoproj.io/hook-delete-policy") != ""
	switch {
	case policy.HookKey != "":
		return errors.New("HookKey has no effect without Hook: add apply.Hook with a phase")
	case len(policy.HookDelete) > 0 && !translated:
		return errors.New("HookDelete has no effect without Hook: add apply.Hook with a phase")
	case content.GetName() == "":
		return errors.New("only a hook may have a generateName and no name")
	}
	return nil
}

// build makes the entry's object. content is its normal form, or nil if the caller does not have that.
func (s *Set) build(
	e *Entry, kind schema.GroupVersionKind, content *unstructured.Unstructured, served *discovery.Resource,
) (_ *Object, err error) {
	if content == nil {
		if content, _, err = s.normalise(e.given, kind); err != nil {
			return nil, err
		}
	}
	kept, err := s.place(content, e.Policy, served)
	if err != nil {
		return nil, err
	}
	var pods *Pods
	if e.Policy.Reload || e.Policy.Hook != "" {
		pods = &Pods{Inputs: object.Inputs(content)}
	}
	// The summary lasts, so it shares what strings it can.
	namespace := unique.Make(content.GetNamespace()).Value()
	return New(Summary{
		ID:         object.ID{Group: served.Group, Kind: served.Kind, Namespace: namespace, Name: content.GetName()},
		Resource:   served,
		Policy:     e.Policy,
		Controlled: ownership.Controlled(content, s.of.Owner.UID),
		Kept:       kept,
		LeavesData: object.LeavesData(content, *e.Policy),
		HasUpdater: s.builder.Updated.Has(kind.GroupKind()),
		Typed:      isTyped(e.given),
		Pods:       pods,
	}, s.of.Owner.UID, content)
}

// place gives content its final name and namespace and the set's marks, and reports whether it is kept.
func (s *Set) place(
	content *unstructured.Unstructured, policy *object.Policy, served *discovery.Resource,
) (kept bool, err error) {
	if content.GetName() == "" {
		content.SetName(hookName(s.of, content.GetGenerateName(), policy))
	}
	content.SetGenerateName("")
	if problems := pathcontent.IsPathSegmentName(content.GetName()); len(problems) > 0 {
		return false, errors.New("its name " + strings.Join(problems, " and "))
	}
	namespace := ""
	if served.Namespaced {
		namespace = cmp.Or(content.GetNamespace(), s.of.Owner.Namespace)
		if namespace == "" {
			return false, errors.New("it needs a namespace, since its owner has none")
		}
		if allowed := s.builder.Namespaces; len(allowed) > 0 && !slices.Contains(allowed, namespace) {
			return false, fmt.Errorf("its namespace %q is not in Options.Namespaces", namespace)
		}
	}
	content.SetNamespace(namespace)
	if object.IDOf(content) == s.of.Owner.ID {
		return false, errors.New("it is the owner itself")
	}
	kept = object.OutlivesSet(content, *policy)
	if err := merge.ForApply(content); err != nil {
		return false, err
	}
	// A foreground deletion of the owner would take a delete hook with it, if the hook referred to the owner.
	if err := s.of.Mark(content, kept || policy.RunsAtTeardown()); err != nil {
		return false, err
	}
	noteAdded(content)
	return kept, nil
}

// hookName names a hook that has only a generateName. The name is stable, so that
// a run can be found again, and short enough for a Job.
func hookName(set ownership.Set, prefix string, policy *object.Policy) string {
	const suffixLength, longest = 8, 63
	suffix := object.Hash(set.Hash, prefix, string(policy.Hook), strconv.Itoa(policy.Wave))[:suffixLength]
	return prefix[:min(len(prefix), longest-suffixLength)] + suffix
}

// noteAdded records on content which entries of its shared list are ours, since
// the server tracks the list only as a whole.
func noteAdded(content *unstructured.Unstructured) {
	list := merge.For(content.GroupVersionKind().GroupKind()).SharedList
	var names []string
	for _, item := range object.Items(content.Object[list]) {
		names = append(names, object.Name(item))
	}
	if names != nil {
		object.Annotate(content, wellknown.AddedAnnotation, strings.Join(names, ","))
	}
}
