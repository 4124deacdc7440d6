package apply

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
	"github.com/reconcilergen/reconciler-gen/runtime/merge"
)

// seal gives the item its desired object, and the outline by which later passes know it.
// content is the normal form of the given object, or nil if the caller does not have it.
func (p *pass) seal(it *item, content *unstructured.Unstructured, policy object.Policy) error {
	outline, content, err := p.complete(it, content, policy)
	if err == nil {
		it.outline, it.desired = outline, outline.Seal(p.set.Owner.UID, content, p.view.DesiredPacker(outline.ID.GroupKind()))
	}
	return err
}

// open gives the item its desired and its live object.
func (p *pass) open(it *item) error {
	if it.openLive(); it.desired != nil {
		return nil
	}
	_, content, err := p.complete(it, nil, *it.outline.Policy)
	if err == nil {
		it.desired = it.outline.With(p.set.Owner.UID, content)
	}
	return err
}

// complete gives normalised content its place and its marks.
func (p *pass) complete(it *item, content *unstructured.Unstructured, policy object.Policy) (_ *object.Outline, _ *unstructured.Unstructured, err error) {
	if content == nil {
		kind, _ := p.kindOf(it.given) // It has been admitted.
		if content, _, err = object.Normalise(it.given, kind, p.memory.Inherited); err != nil {
			return nil, nil, err
		}
	}
	if err := p.place(content, policy, it.resource); err != nil {
		return nil, nil, err
	}
	outline := &object.Outline{
		ID: object.IDOf(content), Resource: it.resource, Policy: policy.Shared(),
		Kept: plan.Kept(content, policy), Delegated: p.updaters[it.resource.GroupKind()] != nil, Typed: isTyped(it.given),
	}
	if outline.ID == p.set.Owner.ID {
		return nil, nil, errors.New("it is the owner itself")
	}
	if err := cmp.Or(merge.ForApply(content), p.set.Mark(content, outline.Kept)); err != nil {
		return nil, nil, err
	}
	outline.Controlled = member.Controlled(content, p.set.Owner.UID)
	plan.NoteAdded(content)
	plan.WithholdTTL(outline, content)
	return outline, content, nil
}

func (p *pass) place(obj *unstructured.Unstructured, policy object.Policy, resource *object.Resource) error {
	if obj.GetName() == "" {
		if policy.Hook == "" {
			return errors.New("only a hook may have a generateName and no name")
		}
		obj.SetName(plan.HookName(p.set, obj.GetGenerateName(), policy))
	}
	obj.SetGenerateName("")
	if problems := content.IsPathSegmentName(obj.GetName()); len(problems) > 0 {
		return errors.New("its name " + strings.Join(problems, " and "))
	}
	namespace := ""
	if resource.Namespaced {
		if namespace = cmp.Or(obj.GetNamespace(), p.set.Owner.Namespace); namespace == "" {
			return errors.New("it needs a namespace, since its owner has none")
		}
	}
	if !p.view.Covers(namespace) {
		return fmt.Errorf("its namespace %q is not in Options.Namespaces", namespace)
	}
	obj.SetNamespace(namespace)
	return nil
}
