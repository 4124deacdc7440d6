// Package controller says what must exist for a Database and a DatabaseUser, and what to do to their servers.
package controller

import (
	"context"
	"crypto/rand"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/examples/database/valkey"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

const (
	container   = "valkey"
	passwordKey = "PASSWORD"
	// primaryLabel is on the pod that the clients' Service selects. The actions move it, and not the
	// Service's selector, since they also run while the Database's objects cannot be rendered or applied.
	primaryLabel = "db.example.com/primary"
)

// arguments override the user's configuration.
var arguments = []string{
	"/etc/valkey/valkey.conf", "--dir", "/data", "--appendonly", "yes",
	"--requirepass", "$(PASSWORD)", "--primaryauth", "$(PASSWORD)", "--replica-announce-ip", "$(POD_IP)",
	// A server starts as a replica of itself, which takes no writes. Only the operator makes a primary.
	"--replicaof", "$(POD_IP)", strconv.Itoa(valkey.Port), "--replica-read-only", "yes",
	"--repl-ping-replica-period", "1", "--repl-diskless-sync-delay", "0",
}

// Renderer serves both kinds, and runs every Database on Image.
type Renderer struct{ Image string }

// RenderDatabase lists what must exist.
func (r Renderer) RenderDatabase(
	_ context.Context, db *dbv1.Database, _ dbv1ctrl.DatabaseReader,
) (dbv1ctrl.DatabaseObjects, error) {
	meta := metav1.ObjectMeta{Name: db.Name, Labels: labelsOf(db.Name)}
	ports := []corev1.ServicePort{{Name: "valkey", Port: valkey.Port}}
	password := generatedPassword(db.Name)
	password.Labels = meta.Labels
	set, err := apply.Override(r.statefulSet(db, meta), db.Spec.Override.Raw)
	return dbv1ctrl.DatabaseObjects{
		StatefulSets: []*appsv1.StatefulSet{apply.Reload(apply.Recreate(set))},
		Secrets:      []*corev1.Secret{password},
		ConfigMaps:   []*corev1.ConfigMap{{ObjectMeta: meta, Data: map[string]string{"valkey.conf": db.Spec.Config}}},
		Services: []*corev1.Service{{
			ObjectMeta: meta,
			Spec: corev1.ServiceSpec{
				Ports: ports, Selector: labels.Merge(meta.Labels, labels.Set{primaryLabel: "true"}),
			},
		}, {
			ObjectMeta: metav1.ObjectMeta{Name: db.Name + "-pods", Labels: meta.Labels},
			Spec:       corev1.ServiceSpec{Ports: ports, Selector: meta.Labels, ClusterIP: corev1.ClusterIPNone},
		}},
		PodDisruptionBudgets: []*policyv1.PodDisruptionBudget{{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}, MaxUnavailable: new(intstr.FromInt32(1)),
		}}},
	}, err
}

func labelsOf(database string) map[string]string {
	return map[string]string{"app.kubernetes.io/name": "valkey", "app.kubernetes.io/instance": database}
}

func generatedPassword(name string) *corev1.Secret {
	return apply.CreateOnly(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{passwordKey: rand.Text()},
	})
}

func (r Renderer) statefulSet(db *dbv1.Database, meta metav1.ObjectMeta) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
		// A scale-down waits until the primary is among the pods that stay.
		Replicas:            new(max(db.Spec.Instances, ordinal(db.Status.Primary)+1)),
		ServiceName:         db.Name + "-pods",
		Selector:            &metav1.LabelSelector{MatchLabels: meta.Labels},
		PodManagementPolicy: appsv1.ParallelPodManagement,
		// The actions replace the pods, since only they know which is the primary.
		UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		Template:       corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: r.pod(db)},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data"},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				StorageClassName: db.Spec.StorageClassName,
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: db.Spec.Storage},
				},
			},
		}},
	}}
}

func (r Renderer) pod(db *dbv1.Database) corev1.PodSpec {
	own := corev1.LocalObjectReference{Name: db.Name}
	podIP := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}
	listens := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(valkey.Port)}}
	config := corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: own}}
	return corev1.PodSpec{
		SecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(999)), FSGroup: new(int64(999))},
		Containers: []corev1.Container{{
			Name:    container,
			Image:   r.Image,
			Command: []string{"valkey-server"},
			Args:    arguments,
			Env:     []corev1.EnvVar{{Name: "POD_IP", ValueFrom: podIP}},
			EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: own}}},
			VolumeMounts: []corev1.VolumeMount{
				{Name: "data", MountPath: "/data"}, {Name: "config", MountPath: "/etc/valkey"},
			},
			ReadinessProbe: &corev1.Probe{ProbeHandler: listens, PeriodSeconds: 2},
		}},
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: config}},
	}
}

// ObserveDatabase notes the storage that a Database's claims have reached.
func (Renderer) ObserveDatabase(_ context.Context, db *dbv1.Database, result apply.Result) error {
	if result.Condition().Status == metav1.ConditionTrue {
		db.Status.Storage = db.Spec.Storage.String()
	}
	return nil
}
