package reconciletest

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	complete := func(conditions ...batchv1.JobConditionType) error {
		return setStatus(ctx, c, key, func(job *batchv1.Job) {
			finishJob(job, batchv1.JobReasonCompletionsReached, conditions...)
			job.Status.Succeeded, job.Status.CompletionTime = 1, new(metav1.Now())
			if job.Spec.Completions != nil {
				job.Status.Succeeded = *job.Spec.Completions
			}
		})
	}
	err := complete(batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
	if apierrors.IsInvalid(err) { // Kubernetes 1.30 refuses the condition that later ones require.
		return complete(batchv1.JobComplete)
	}
	return err
}

// FailJob reports that a Job has run out of retries.
func FailJob(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return setStatus(ctx, c, key, func(job *batchv1.Job) {
		finishJob(job, batchv1.JobReasonBackoffLimitExceeded, batchv1.JobFailureTarget, batchv1.JobFailed)
		job.Status.Failed++
	})
}

// finishJob takes several conditions, since the server refuses a final one without the one that leads to it.
func finishJob(job *batchv1.Job, reason string, conditions ...batchv1.JobConditionType) {
	now := metav1.Now()
	if job.Status.StartTime == nil {
		job.Status.StartTime = &now
	}
	job.Status.Active, job.Status.Conditions = 0, nil
	for _, condition := range conditions {
		job.Status.Conditions = append(job.Status.Conditions,
			batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: now})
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
