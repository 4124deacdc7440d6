package write

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/drift"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/plan"
)

// Update brings live up to desired in place. Usually that is one apply; the other
// steps send a request only where an apply alone would fail or do harm.
func (w *Writer) Update(ctx context.Context, desired *object.Desired, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	u := &update{Writer: w, desired: desired, live: live, absorbed: w.previous}
	if w.Dry() {
		return u.rehearse(ctx)
	}
	if _, marked := member.ProofOf(live); !marked {
		// An operator that is moving over often wrote under the name that it now applies with.
		u.absorbOwnUpdates()
	}
	for _, step := range []func(context.Context) error{
		u.evictController, u.handOverCarried, u.unstickStrategy, u.absorb, u.handOverReplicas, u.send, u.remark,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return u.live, nil
}

type update struct {
	*Writer
	desired *object.Desired
	live    *unstructured.Unstructured
	// absorbed are the managers whose fields become ours.
	absorbed []string
}

func (u *update) body() *unstructured.Unstructured {
	return plan.Body(u.desired, u.live, u.manager.Name)
}

func (u *update) absorbOwnUpdates() { u.absorbed = append(slices.Clip(u.absorbed), u.manager.Name) }

func (u *update) keep(answer *unstructured.Unstructured, err error) error {
	if err == nil {
		u.live = answer
	}
	return err
}

func (u *update) hasOtherController() bool {
	controller := metav1.GetControllerOfNoCopy(u.live)
	return controller != nil && controller.UID != u.desired.Owner
}

// evictController removes a dead owner's reference, since an object has one controller.
func (u *update) evictController(ctx context.Context) error {
	if !u.hasOtherController() {
		return nil
	}
	return u.remark(ctx)
}

// handOverCarried finishes a recreation that was cut short.
func (u *update) handOverCarried(ctx context.Context) error {
	theirs := drift.Carried(u.desired, u.live, u.manager.Name)
	if len(theirs) == 0 {
		return nil
	}
	return u.keep(u.Entrust(ctx, u.desired.Resource, u.live, u.manager.Trustee(), theirs...))
}

func (u *update) unstickStrategy(ctx context.Context) error {
	field := plan.StuckStrategy(u.desired.Enforced, u.live)
	if field == "" {
		return nil
	}
	u.absorbOwnUpdates()
	strategy := map[string]any{"type": object.Map(u.desired.Enforced.Object, "spec", field)["type"], "rollingUpdate": nil}
	return u.keep(u.SetSpec(ctx, u.desired.Resource, u.live, map[string]any{field: strategy}))
}

// absorb folds other managers' entries into ours, so that the apply removes the fields that we do not send.
func (u *update) absorb(ctx context.Context) error {
	if len(u.absorbed) == 0 {
		return nil
	}
	entries, found := u.live.GetManagedFields(), false
	for i, entry := range entries {
		if drift.Foldable(entry, u.manager.Name, u.absorbed) {
			entries[i].Operation, found = metav1.ManagedFieldsOperationUpdate, true // csaupgrade takes no other.
		}
	}
	if !found {
		return nil
	}
	folded := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: entries}}
	if err := csaupgrade.UpgradeManagedFields(folded, sets.New(u.absorbed...), u.manager.Name); err != nil {
		return err
	}
	return u.keep(u.Edit(ctx, u.desired.Resource, u.live, member.Edit{ManagedFields: &folded.ManagedFields}))
}

func (u *update) handOverReplicas(ctx context.Context) error {
	if !plan.DropsReplicas(u.desired, u.live, u.manager.Name) {
		return nil
	}
	return u.keep(u.Entrust(ctx, u.desired.Resource, u.live, u.manager.Scaler(), plan.Replicas))
}

func (u *update) send(ctx context.Context) error {
	return u.keep(u.Apply(ctx, u.desired.Resource, u.body()))
}

func (u *update) remark(ctx context.Context) error {
	return u.keep(u.Edit(ctx, u.desired.Resource, u.live, member.Remark(u.desired, u.live)))
}

// rehearse is Update as a dry run. The server would forget each step before the
// next, so it sends the apply alone, and plays the other steps here.
func (u *update) rehearse(ctx context.Context) (*unstructured.Unstructured, error) {
	body := u.body()
	if u.hasOtherController() {
		body.SetOwnerReferences(nil)
	}
	stuck := plan.StuckStrategy(u.desired.Enforced, u.live)
	delete(object.Map(body.Object, "spec"), stuck)
	if plan.DropsReplicas(u.desired, u.live, u.manager.Name) {
		plan.Replicas.Copy(u.live.Object, body.Object)
	}
	for _, path := range drift.Carried(u.desired, u.live, u.manager.Name) {
		path.Copy(u.live.Object, body.Object)
	}
	answer, err := u.Apply(ctx, u.desired.Resource, body)
	if err != nil {
		return nil, err
	}
	object.Path{{Field: "spec"}, {Field: stuck}}.Copy(u.desired.Enforced.Object, answer.Object)
	if refs := member.Remark(u.desired, answer).OwnerReferences; refs != nil {
		answer.SetOwnerReferences(*refs)
	}
	return answer, nil
}
