package decide

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// checkStatefulSet returns nil if the successor of a StatefulSet would adopt its pods and use its claims.
func checkStatefulSet(live *unstructured.Unstructured, want *desired.Object) error {
	var old, next appsv1.StatefulSet
	if err := cmp.Or(convert.Into(live, &old), convert.Into(want.Content, &next)); err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(next.Spec.Selector)
	if err != nil {
		return err
	}
	switch rolledOut := old.Status.CurrentRevision == old.Status.UpdateRevision; {
	case !selector.Matches(labels.Set(old.Spec.Template.Labels)):
		return errors.New("the new selector does not match its pods, which would be left with no owner: add the labels to the pod template first, or give the StatefulSet another name")
	case !rolledOut && !reflect.DeepEqual(old.Spec.Selector, next.Spec.Selector):
		return errors.New("the new selector may not match those of its pods that are not updated yet: let the rollout finish first")
	case want.Policy.Disposable:
		return nil
	}
	for _, template := range old.Spec.VolumeClaimTemplates {
		i := slices.IndexFunc(next.Spec.VolumeClaimTemplates, func(c corev1.PersistentVolumeClaim) bool { return c.Name == template.Name })
		switch {
		case i < 0:
			return fmt.Errorf("its pods would lose the data of the claim template %q: keep that name, or mark the StatefulSet Disposable", template.Name)
		case next.Spec.VolumeClaimTemplates[i].Spec.Resources.Requests.Storage().Cmp(*template.Spec.Resources.Requests.Storage()) < 0:
			return fmt.Errorf("the claims of its template %q cannot shrink: ask for at least %s", template.Name, template.Spec.Resources.Requests.Storage())
		}
	}
	return nil
}
