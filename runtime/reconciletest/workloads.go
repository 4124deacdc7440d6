package reconciletest

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RollOut reports a Deployment's current generation as available, once. Like
// CompleteJob and FailJob, it returns an error while the object is missing, so it
// fits [Eventually]. [PlayNodes] does the same for every workload as it comes.
func RollOut(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return setStatus(ctx, c, key, func(d *appsv1.Deployment) { playDeployment(d, true) })
}

// CompleteJob reports that a Job has succeeded.
func CompleteJob(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return setStatus(ctx, c, key, func(job *batchv1.Job) { finishJob(job, true) })
}

// FailJob reports that a Job has run out of retries.
func FailJob(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return setStatus(ctx, c, key, func(job *batchv1.Job) { finishJob(job, false) })
}

func setStatus[S any, T interface {
	*S
	client.Object
}](ctx context.Context, c client.Client, key client.ObjectKey, set func(T)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj := T(new(S))
		if err := c.Get(ctx, key, obj); err != nil {
			return err
		}
		set(obj)
		return updateStatus(ctx, c, obj)
	})
}

func updateStatus(ctx context.Context, c client.Client, obj client.Object) error {
	err := c.Status().Update(ctx, obj)
	// Kubernetes 1.30 refuses the condition that later versions require.
	if job, ok := obj.(*batchv1.Job); ok && apierrors.IsInvalid(err) {
		job.Status.Conditions = slices.DeleteFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Type == batchv1.JobSuccessCriteriaMet
		})
		return c.Status().Update(ctx, job)
	}
	return err
}

// The funcs below set the status that an object would have if its pods were healthy,
// or if they were failing. The funcs for long-running objects use no clock, so
// that a second call changes nothing.

func playDeployment(d *appsv1.Deployment, healthy bool) {
	n := *d.Spec.Replicas
	available := appsv1.DeploymentCondition{
		Type:               appsv1.DeploymentAvailable,
		Status:             conditionStatus(healthy),
		LastTransitionTime: d.CreationTimestamp,
	}
	progressing := available
	progressing.Type = appsv1.DeploymentProgressing
	available.Reason, progressing.Reason = "MinimumReplicasAvailable", "NewReplicaSetAvailable"
	if !healthy {
		available.Reason, progressing.Reason = "MinimumReplicasUnavailable", "ProgressDeadlineExceeded"
	}
	ready := readyOf(n, healthy)
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration:  d.Generation,
		Replicas:            n,
		UpdatedReplicas:     n,
		ReadyReplicas:       ready,
		AvailableReplicas:   ready,
		UnavailableReplicas: n - ready,
		Conditions:          []appsv1.DeploymentCondition{available, progressing},
	}
}

// playDaemonSet plays a cluster of one node.
func playDaemonSet(d *appsv1.DaemonSet, healthy bool) {
	ready := readyOf(1, healthy)
	d.Status = appsv1.DaemonSetStatus{
		ObservedGeneration:     d.Generation,
		DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 1,
		NumberReady: ready, NumberAvailable: ready, NumberUnavailable: 1 - ready,
	}
}

func playReplicaSet(r *appsv1.ReplicaSet, healthy bool) {
	n := *r.Spec.Replicas
	ready := readyOf(n, healthy)
	r.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration:   r.Generation,
		Replicas:             n,
		FullyLabeledReplicas: n,
		ReadyReplicas:        ready,
		AvailableReplicas:    ready,
	}
}

func playReplicationController(r *corev1.ReplicationController, healthy bool) {
	n := *r.Spec.Replicas
	ready := readyOf(n, healthy)
	r.Status = corev1.ReplicationControllerStatus{
		ObservedGeneration:   r.Generation,
		Replicas:             n,
		FullyLabeledReplicas: n,
		ReadyReplicas:        ready,
		AvailableReplicas:    ready,
	}
}

func playJob(job *batchv1.Job, healthy bool) {
	finished := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed
	})
	if suspended := job.Spec.Suspend != nil && *job.Spec.Suspend; !finished && !suspended {
		finishJob(job, healthy)
	}
}

// finishJob sets two conditions, since the server refuses the final condition without the first.
func finishJob(job *batchv1.Job, succeeded bool) {
	now := metav1.Now()
	status := &job.Status
	if status.StartTime == nil {
		status.StartTime = &now
	}
	reason := batchv1.JobReasonBackoffLimitExceeded
	conditions := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	if succeeded {
		reason = batchv1.JobReasonCompletionsReached
		conditions = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
		status.Succeeded, status.CompletionTime = 1, &now
		if job.Spec.Completions != nil {
			status.Succeeded = *job.Spec.Completions
		}
	} else {
		status.Failed++
	}
	status.Active, status.Conditions = 0, nil
	for _, condition := range conditions {
		status.Conditions = append(status.Conditions, batchv1.JobCondition{
			Type:               condition,
			Status:             corev1.ConditionTrue,
			Reason:             reason,
			LastTransitionTime: now,
		})
	}
}

// playPod lets a pod run to its end unless its restart policy is Always.
func playPod(pod *corev1.Pod, healthy bool) {
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if finished || len(pod.Spec.SchedulingGates) > 0 {
		return
	}
	var state corev1.ContainerState
	switch policy := pod.Spec.RestartPolicy; {
	case healthy && policy == corev1.RestartPolicyAlways:
		pod.Status.Phase = corev1.PodRunning
		state.Running = &corev1.ContainerStateRunning{StartedAt: pod.CreationTimestamp}
	case healthy:
		pod.Status.Phase = corev1.PodSucceeded
		state.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
	case policy == corev1.RestartPolicyNever:
		pod.Status.Phase = corev1.PodFailed
		state.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}
	default:
		pod.Status.Phase = corev1.PodRunning
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
	}
	ready := state.Running != nil
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp},
		{Type: corev1.PodReady, Status: conditionStatus(ready), LastTransitionTime: pod.CreationTimestamp},
	}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name:  container.Name,
			Image: container.Image,
			Ready: ready,
			State: state,
		})
	}
}

// playClaim leaves a failing claim as it is: pending, or at its old size.
func playClaim(claim *corev1.PersistentVolumeClaim, healthy bool) {
	if healthy {
		claim.Status = corev1.PersistentVolumeClaimStatus{
			Phase:       corev1.ClaimBound,
			AccessModes: claim.Spec.AccessModes,
			Capacity:    claim.Spec.Resources.Requests,
		}
	}
}

func readyOf(replicas int32, healthy bool) int32 {
	if healthy {
		return replicas
	}
	return 0
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}
