package operator_test

import (
	"context"
	"crypto/rand"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
)

// This file and testdata/upgrade/chart are the operator with which commit d6904e7 wrote
// testdata/upgrade/stored.json. What they render must stay as it is.

const upgradeNamespace = "shop"

// upgradedOperator rolls out one owner at a time. Its version is the image of the owners "rolling" and "queued".
func upgradedOperator(version string) operator.Controller {
	blog := chart.Must(chart.New(nil, os.DirFS("testdata/upgrade/chart"), chart.Options{}))
	render := func(ctx context.Context, w *widget, _ full.WidgetReader) (full.WidgetObjects, error) {
		switch w.Name {
		case "blog":
			manifests, err := blog.Render(ctx, w, map[string]string{"version": w.Spec.Text})
			return full.WidgetObjects{Manifests: manifests}, err
		case "database":
			return upgradedDatabase(w), nil
		case "stale":
			return full.WidgetObjects{Deployments: []*appsv1.Deployment{
				readingAll(deployment("stale", "app"), []string{"stale-settings"}, nil),
				readingAll(deployment("stale-login", "app"), nil, []string{"stale-login"}),
			}}, nil
		default:
			return full.WidgetObjects{
				Jobs:        []*batchv1.Job{apply.Hook(apply.PreSync, job(w.Name+"-migrate", "app:"+version))},
				Deployments: []*appsv1.Deployment{deployment(w.Name, "app:"+version)},
			}, nil
		}
	}
	options := operator.Options{Apply: apply.Options{MaxRollouts: 1}}
	return full.NewWidgetController(full.WidgetRendererFunc(render), options)
}

func upgradedDatabase(w *widget) full.WidgetObjects {
	pod := podTemplate("database", "database")
	pod.Spec.Containers[0].EnvFrom = envFromAll([]string{"database-config"}, []string{"database-password", "licence"})
	claim := corev1.PersistentVolumeClaim{ObjectMeta: named("data"), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
	}}
	database := &appsv1.StatefulSet{ObjectMeta: named("database"), Spec: appsv1.StatefulSetSpec{
		Selector:             &metav1.LabelSelector{MatchLabels: pod.Labels},
		Template:             pod,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
	}}
	console := readingAll(deployment("console", "console"), []string{"settings"}, []string{"database-token"})
	return full.WidgetObjects{
		ConfigMaps: []*corev1.ConfigMap{configMap("database-config", w.Spec.Text)},
		Secrets: []*corev1.Secret{
			apply.CreateOnly(secret("database-password", rand.Text())),
			secret("database-token", "token"),
		},
		StatefulSets: []*appsv1.StatefulSet{apply.Reload(database)},
		Deployments:  []*appsv1.Deployment{apply.Wave(1, console)},
		Jobs: []*batchv1.Job{
			apply.Hook(apply.PreSync, job("database-migrate", "migrate")),
			apply.HookDelete(apply.Hook(apply.PostSync, job("database-check", "check")), apply.HookSucceeded),
			apply.Hook(apply.PreDelete, job("database-backup", "backup")),
		},
	}
}

// readingAll has d reload from the named ConfigMaps and Secrets.
func readingAll(d *appsv1.Deployment, configMaps, secrets []string) *appsv1.Deployment {
	d.Spec.Template.Spec.Containers[0].EnvFrom = envFromAll(configMaps, secrets)
	return apply.Reload(d)
}

func envFromAll(configMaps, secrets []string) (sources []corev1.EnvFromSource) {
	for _, name := range configMaps {
		reference := &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
		sources = append(sources, corev1.EnvFromSource{ConfigMapRef: reference})
	}
	for _, name := range secrets {
		sources = append(sources, fromSecret(name))
	}
	return sources
}
