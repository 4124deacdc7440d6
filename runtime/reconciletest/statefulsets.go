package reconciletest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")

// playStatefulSet does the work of a StatefulSet's controller, for all pods at once,
// and sets the status that follows from them.
func playStatefulSet(ctx context.Context, c client.Client, set *appsv1.StatefulSet, healthy bool) error {
	// Wait for the cache if it lags: the orphans of a set that is being deleted must not be adopted again.
	var live appsv1.StatefulSet
	err := c.Get(ctx, client.ObjectKeyFromObject(set), &live)
	if err != nil || live.ResourceVersion != set.ResourceVersion {
		return err
	}
	revision, err := revisionOf(set)
	if err != nil {
		return err
	}
	surplus, err := adoptPods(ctx, c, set)
	if err != nil {
		return err
	}
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, CurrentRevision: revision, UpdateRevision: revision,
	}
	for ordinal := range *set.Spec.Replicas {
		wanted, claims := replicaOf(set, revision, ordinal)
		pod := surplus[wanted.Name]
		if pod == nil {
			err = errors.Join(err, createReplica(ctx, c, wanted, claims))
			continue
		}
		if podRevision := pod.Labels[appsv1.StatefulSetRevisionLabel]; podRevision == revision {
			status.UpdatedReplicas++
		} else {
			status.CurrentRevision = podRevision
			if rollsOut(set, ordinal) {
				continue // The pod stays in surplus, and is deleted.
			}
		}
		delete(surplus, pod.Name)
		status.Replicas++
		if healthy && isReady(pod) {
			status.ReadyReplicas++
		}
	}
	for _, pod := range surplus {
		err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})))
	}
	status.AvailableReplicas, status.CurrentReplicas = status.ReadyReplicas, status.UpdatedReplicas
	if status.CurrentRevision != revision {
		status.CurrentReplicas = status.Replicas - status.UpdatedReplicas
	}
	set.Status = status
	return err
}

// revisionOf depends on the pod template alone, so a set that is made again keeps its pods.
func revisionOf(set *appsv1.StatefulSet) (string, error) {
	template, err := json.Marshal(set.Spec.Template)
	return fmt.Sprintf("%.50s-%08x", set.Name, crc32.ChecksumIEEE(template)), err
}

func rollsOut(set *appsv1.StatefulSet, ordinal int32) bool {
	strategy := set.Spec.UpdateStrategy
	if rolling := strategy.RollingUpdate; rolling != nil && rolling.Partition != nil && ordinal < *rolling.Partition {
		return false
	}
	return strategy.Type != appsv1.OnDeleteStatefulSetStrategyType
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// adoptPods returns the set's pods by name, having adopted the pods that have no controller.
func adoptPods(ctx context.Context, c client.Client, set *appsv1.StatefulSet) (map[string]*corev1.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	err = c.List(ctx, &list, client.InNamespace(set.Namespace), client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return nil, err
	}
	pods := map[string]*corev1.Pod{}
	for _, pod := range list.Items {
		if statefulSetOf(pod.Name) == set.Name && metav1.GetControllerOf(&pod) == nil {
			pod.OwnerReferences = append(pod.OwnerReferences, *metav1.NewControllerRef(set, statefulSetKind))
			if err := c.Update(ctx, &pod); err != nil {
				return nil, err
			}
		}
		if metav1.IsControlledBy(&pod, set) {
			pods[pod.Name] = &pod
		}
	}
	return pods, nil
}

// statefulSetOf returns the name of the set that a pod's name would fit, or "".
func statefulSetOf(pod string) string {
	if name, ok := strings.CutSuffix(strings.TrimRight(pod, "0123456789"), "-"); ok {
		return name
	}
	return ""
}

// replicaOf returns the pod and the claims that a set's templates give for one ordinal, counted from 0.
func replicaOf(set *appsv1.StatefulSet, revision string, ordinal int32) (*corev1.Pod, []corev1.PersistentVolumeClaim) {
	if set.Spec.Ordinals != nil {
		ordinal += set.Spec.Ordinals.Start
	}
	spec := set.Spec.DeepCopy()
	name := fmt.Sprintf("%s-%d", set.Name, ordinal)
	identity := labels.Set{appsv1.StatefulSetRevisionLabel: revision, appsv1.StatefulSetPodNameLabel: name}
	pod := &corev1.Pod{Spec: spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: set.Namespace, Name: name, Annotations: spec.Template.Annotations,
		Labels:          labels.Merge(spec.Template.Labels, identity),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, statefulSetKind)},
	}}
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		volume := corev1.Volume{Name: claim.Name}
		claim.Namespace = set.Namespace
		claim.Name += "-" + name
		claim.Labels = labels.Merge(claim.Labels, spec.Selector.MatchLabels)
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(other corev1.Volume) bool {
			return other.Name == volume.Name
		})
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	}
	return pod, spec.VolumeClaimTemplates
}

func createReplica(ctx context.Context, c client.Client, pod *corev1.Pod, claims []corev1.PersistentVolumeClaim) error {
	var err error
	for i := 0; i < len(claims) && err == nil; i++ {
		err = client.IgnoreAlreadyExists(c.Create(ctx, &claims[i]))
	}
	if err == nil {
		err = c.Create(ctx, pod)
	}
	if apierrors.IsInvalid(err) { // The server checks templates only in part. Such a set never gets its pods.
		return nil
	}
	return err
}
