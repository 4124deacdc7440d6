package reconciletest

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RollOut reports a Deployment's current generation as available, as a cluster with
// nodes would. Like CompleteJob and FailJob, it returns an error while the object is
// missing, so it fits [Eventually].
func RollOut(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return setStatus(ctx, c, key, func(d *appsv1.Deployment) {
		n, now := *d.Spec.Replicas, metav1.Now()
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation,
			Replicas:           n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable", LastTransitionTime: now},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable", LastTransitionTime: now},
			},
		}
	})
}

// CompleteJob reports that a Job has succeeded.
func CompleteJob(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return setStatus(ctx, c, key, func(job *batchv1.Job) {
		finishJob(job, batchv1.JobReasonCompletionsReached, batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
		job.Status.Succeeded, job.Status.CompletionTime = 1, new(metav1.Now())
		if job.Spec.Completions != nil {
			job.Status.Succeeded = *job.Spec.Completions
		}
	})
}

// FailJob reports that a Job has run out of retries.
func FailJob(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return setStatus(ctx, c, key, func(job *batchv1.Job) {
		finishJob(job, batchv1.JobReasonBackoffLimitExceeded, batchv1.JobFailureTarget, batchv1.JobFailed)
		job.Status.Failed++
	})
}

// finishJob sets both conditions, since the server refuses a final one without the one that leads to it.
func finishJob(job *batchv1.Job, reason string, leading, final batchv1.JobConditionType) {
	now := metav1.Now()
	if job.Status.StartTime == nil {
		job.Status.StartTime = &now
	}
	job.Status.Active = 0
	job.Status.Conditions = []batchv1.JobCondition{
		{Type: leading, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: now},
		{Type: final, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: now},
	}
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
		return c.Status().Update(ctx, obj)
	})
}
