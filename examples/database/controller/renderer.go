// Package controller says what must exist for a Database.
package controller

import (
	"context"
	"crypto/rand"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

const port = 6379

// start makes the first pod the primary, and every other its replica.
const start = `[ "${HOSTNAME##*-}" = 0 ] || set -- --replicaof "$PRIMARY" 6379
exec valkey-server /etc/valkey/valkey.conf --dir /data --requirepass "$PASSWORD" --primaryauth "$PASSWORD" "$@"`

// Renderer is a [dbv1ctrl.DatabaseObservingRenderer] that runs every Database on Image.
type Renderer struct{ Image string }

// RenderDatabase lists what must exist.
func (r Renderer) RenderDatabase(_ context.Context, db *dbv1.Database, _ dbv1ctrl.DatabaseReader) (dbv1ctrl.DatabaseObjects, error) {
	labels := map[string]string{"app.kubernetes.io/name": "valkey", "app.kubernetes.io/instance": db.Name}
	meta, ports := metav1.ObjectMeta{Name: db.Name, Labels: labels}, []corev1.ServicePort{{Name: "valkey", Port: port}}
	instances, err := apply.Override(r.statefulSet(db, meta), db.Spec.Override.Raw)
	return dbv1ctrl.DatabaseObjects{
		StatefulSets: []*appsv1.StatefulSet{apply.Reload(apply.Recreate(instances))},
		Secrets:      []*corev1.Secret{apply.CreateOnly(&corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"PASSWORD": rand.Text()}})},
		ConfigMaps:   []*corev1.ConfigMap{{ObjectMeta: meta, Data: map[string]string{"valkey.conf": db.Spec.Config}}},
		Services: []*corev1.Service{{
			ObjectMeta: meta,
			Spec:       corev1.ServiceSpec{Ports: ports, Selector: map[string]string{appsv1.StatefulSetPodNameLabel: db.Name + "-0"}},
		}, {
			ObjectMeta: metav1.ObjectMeta{Name: db.Name + "-pods", Labels: labels},
			Spec:       corev1.ServiceSpec{Ports: ports, Selector: labels, ClusterIP: corev1.ClusterIPNone},
		}},
		PodDisruptionBudgets: []*policyv1.PodDisruptionBudget{{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels}, MaxUnavailable: new(intstr.FromInt32(1)),
		}}},
	}, err
}

func (r Renderer) statefulSet(db *dbv1.Database, meta metav1.ObjectMeta) *appsv1.StatefulSet {
	own := corev1.LocalObjectReference{Name: db.Name}
	return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
		Replicas:    new(db.Spec.Instances),
		ServiceName: db.Name + "-pods",
		Selector:    &metav1.LabelSelector{MatchLabels: meta.Labels},
		// With the default, a pod that a bad build has broken is never replaced.
		PodManagementPolicy: appsv1.ParallelPodManagement,
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: corev1.PodSpec{
			SecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(999)), FSGroup: new(int64(999))},
			Containers: []corev1.Container{{
				Name: "valkey", Image: r.Image, Command: []string{"sh", "-c", start},
				Env:            []corev1.EnvVar{{Name: "PRIMARY", Value: db.Name}},
				EnvFrom:        []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: own}}},
				VolumeMounts:   []corev1.VolumeMount{{Name: "data", MountPath: "/data"}, {Name: "config", MountPath: "/etc/valkey"}},
				ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}},
			}},
			Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: own}}}},
		}},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			StorageClassName: db.Spec.StorageClassName,
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: db.Spec.Storage}},
		}}},
	}}
}

// ObserveDatabase notes what a ready Database runs on.
func (r Renderer) ObserveDatabase(_ context.Context, db *dbv1.Database, result apply.Result) error {
	if result.Condition().Status == metav1.ConditionTrue {
		db.Status.Image, db.Status.Storage = r.Image, db.Spec.Storage.String()
	}
	return nil
}
