package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/desired"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

// checkStatefulSet returns nil if, as far as the two specs show, the successor of a StatefulSet would adopt
// its pods and use its claims. The probe CheckSuccessor looks at the pods and claims themselves.
func checkStatefulSet(live *unstructured.Unstructured, want *desired.Object) error {
	var old, next appsv1.StatefulSet
	if err := cmp.Or(convert.Into(live, &old), convert.Into(want.Content, &next)); err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(next.Spec.Selector)
	if err != nil {
		return err
	}
	// Until the old StatefulSet is deleted, its controller can make a pod from this template at any moment.
	if !selector.Matches(labels.Set(old.Spec.Template.Labels)) {
		return errors.New("the new selector does not match its pods, which would be left with no owner: " +
			"add the labels to the pod template first, or give the StatefulSet another name")
	}
	if want.Policy.Disposable {
		return nil
	}
	for _, template := range old.Spec.VolumeClaimTemplates {
		sameName := func(other corev1.PersistentVolumeClaim) bool { return other.Name == template.Name }
		if !slices.ContainsFunc(next.Spec.VolumeClaimTemplates, sameName) {
			return fmt.Errorf("its pods would lose the data of the claim template %q: "+
				"keep that name, or mark the StatefulSet Disposable", template.Name)
		}
	}
	return nil
}

// CheckPodIsAdopted returns an error if pod, which the selector of old selects, would be left with no
// owner by a successor that has the selector next.
func CheckPodIsAdopted(old, pod *unstructured.Unstructured, next labels.Selector) error {
	belongs := metav1.IsControlledBy(pod, old) || Stranded(object.IDOf(old), pod)
	if !belongs || object.Terminating(pod) || next.Matches(labels.Set(pod.GetLabels())) {
		return nil
	}
	return fmt.Errorf("the new selector does not match its pod %s, which would be left with no owner: "+
		"let a rollout replace that pod, delete it, or give it the labels", pod.GetName())
}

// Stranded reports whether pod has a name and label of the StatefulSet id, and no owner.
// A recreation leaves its pods so until the successor adopts them.
func Stranded(id object.ID, pod metav1.Object) bool {
	ordinal, named := strings.CutPrefix(pod.GetName(), id.Name+"-")
	_, err := strconv.ParseUint(ordinal, 10, 32)
	return named && err == nil && len(pod.GetOwnerReferences()) == 0 && pod.GetDeletionTimestamp() == nil &&
		pod.GetLabels()[appsv1.StatefulSetPodNameLabel] == pod.GetName()
}
