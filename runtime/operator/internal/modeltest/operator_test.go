package modeltest

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/model/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

const (
	// badImage never gets ready, and fails as a Job.
	badImage = "bad"
	// license is a Secret outside the sets, from which every owner's web pods reload.
	license      = "license"
	storageClass = "expandable"
	pollEvery    = 500 * time.Millisecond
)

// A build is one release of the operator.
type build struct {
	// db, web and migration are images.
	db, web, migration string
	// tuning goes into the Secret from which the database reloads.
	tuning string
	// secretType cannot be changed in place.
	secretType corev1.SecretType
	// headroom is added to each claim, in GiB.
	headroom int64
	// dashboard says that each owner has one more ConfigMap.
	dashboard bool
	// grants are those given to each account in the outside system.
	grants string
}

func (b build) isBad() bool { return slices.Contains([]string{b.db, b.web, b.migration}, badImage) }

// A renderer gives each Widget a database, a web server in a later wave, and an account in the outside system.
// The Widget's text names the account and goes into the web server's configuration. Its size is the size of
// the database's claim. If it has an interval, it has delete hooks.
type renderer struct {
	build
	outside outsideClient
}

func (r renderer) RenderWidget(
	ctx context.Context, w *testv1.Widget, read testv1ctrl.WidgetReader,
) (objects testv1ctrl.WidgetObjects, _ error) {
	settings, err := read.GetConfigMap(ctx, client.ObjectKey{Name: w.Name + "-settings"})
	if err != nil {
		return objects, err
	}
	password := rand.Text()
	live, err := read.GetSecret(ctx, client.ObjectKey{Name: w.Name + "-credentials"})
	if client.IgnoreNotFound(err) != nil {
		return objects, err
	}
	if err == nil {
		password = string(live.Data["password"])
	}

	credentials := secret(w.Name+"-credentials", r.credentials(password))
	credentials.Type = r.secretType
	key := secret(w.Name+"-key", map[string]string{"password": rand.Text()})
	objects = testv1ctrl.WidgetObjects{
		Secrets:                []*corev1.Secret{credentials, apply.CreateOnly(key)},
		ConfigMaps:             []*corev1.ConfigMap{configMap(w.Name+"-config", w.Spec.Text+" "+settings.Data["text"])},
		PersistentVolumeClaims: []*corev1.PersistentVolumeClaim{claim(w.Name+"-uploads", gibibytes(1))},
		StatefulSets:           []*appsv1.StatefulSet{apply.Reload(apply.Recreate(r.database(w)))},
		Deployments:            []*appsv1.Deployment{apply.Wave(1, apply.Reload(r.webServer(w)))},
		Jobs:                   []*batchv1.Job{apply.Hook(apply.PreSync, job(w.Name+"-migrate", r.migration))},
	}
	if r.dashboard {
		objects.ConfigMaps = append(objects.ConfigMaps, configMap(w.Name+"-dashboard", "graphs"))
	}
	if w.Spec.Every != nil {
		objects.Jobs = append(objects.Jobs,
			apply.Hook(apply.PreDelete, job(w.Name+"-backup", "backup")),
			apply.Hook(apply.PostDelete, job(w.Name+"-notify", "notify")))
	}
	return objects, nil
}

// WidgetActions keeps the account, replaces a database pod that is corrupt, and labels a sound pod as the primary.
func (r renderer) WidgetActions(
	ctx context.Context, w *testv1.Widget, read testv1ctrl.WidgetReader,
) ([]operator.Action, error) {
	actions := []operator.Action{operator.Sync(operator.External[account]{
		Kind:  "account of " + w.Namespace,
		Want:  map[string]account{w.Spec.Text: {owner: w.UID, grants: r.grants}},
		Every: pollEvery,
		Check: r.outside.check, Put: r.outside.put, Delete: r.outside.delete,
	})}
	pods, err := read.ListPods(ctx, client.MatchingLabels{"app": w.Name + "-db"})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		corrupt, err := reconcile.Poll(ctx, "check "+string(pod.UID), pollEvery, func(context.Context) (bool, error) {
			return r.outside.isCorrupt(pod.UID), nil
		})
		switch {
		case err != nil:
			return nil, err
		case corrupt:
			actions = append(actions, operator.Delete(pod))
		default:
			actions = append(actions, operator.Patch(pod, func(pod *corev1.Pod) { pod.Labels["role"] = "primary" }))
		}
	}
	return actions, nil
}

func (b build) credentials(password string) map[string]string {
	return map[string]string{"password": password, "url": "db://" + password, "tuning": b.tuning}
}

func (b build) database(w *testv1.Widget) *appsv1.StatefulSet {
	size := gibibytes(b.headroom)
	size.Add(*w.Spec.Size)
	pod := podTemplate(w.Name+"-db", b.db, fromSecret(w.Name+"-credentials"))
	return &appsv1.StatefulSet{ObjectMeta: named(w.Name + "-db"), Spec: appsv1.StatefulSetSpec{
		Selector:             &metav1.LabelSelector{MatchLabels: pod.Labels},
		Template:             pod,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{*claim("data", size)},
	}}
}

func (b build) webServer(w *testv1.Widget) *appsv1.Deployment {
	pod := podTemplate(w.Name+"-web", b.web, fromConfigMap(w.Name+"-config"), fromSecret(license))
	return &appsv1.Deployment{
		ObjectMeta: named(w.Name + "-web"),
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod},
	}
}

func job(name, image string) *batchv1.Job {
	pod := podTemplate(name, image)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: named(name), Spec: batchv1.JobSpec{Template: pod}}
}

func podTemplate(app, image string, inputs ...corev1.EnvFromSource) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image, EnvFrom: inputs}}},
	}
}

func fromSecret(name string) corev1.EnvFromSource {
	reference := corev1.LocalObjectReference{Name: name}
	return corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: reference}}
}

func fromConfigMap(name string) corev1.EnvFromSource {
	reference := corev1.LocalObjectReference{Name: name}
	return corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: reference}}
}

func claim(name string, size resource.Quantity) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		StorageClassName: new(storageClass),
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": size}},
	}}
}

func secret(name string, data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named(name), StringData: data}
}

func configMap(name, text string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{"text": text}}
}

func gibibytes(n int64) resource.Quantity { return resource.MustParse(strconv.FormatInt(n, 10) + "Gi") }

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }
