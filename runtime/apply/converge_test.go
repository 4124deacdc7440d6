package apply_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// respelled are manifests that the server stores differently from how they are sent.
const respelled = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: respelled, annotations: {}, creationTimestamp: null}
spec:
  replicas: 0
  paused: false
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}, annotations: {}}
    spec:
      nodeSelector: {}
      tolerations: []
      volumes: [{name: scratch, emptyDir: {}}, {name: conf, projected: {sources: [{serviceAccountToken: {path: t}}]}}]
      containers:
      - name: app
        image: app
        args: []
        envFrom: []
        volumeMounts: []
        env: [{name: EMPTY, value: ""}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}, {containerPort: 80, protocol: ""}]
        resources: {limits: {cpu: 1000m, memory: 1024Mi}, requests: {cpu: 0.5, memory: 1000000}}
        securityContext: {runAsNonRoot: false, runAsUser: 0}
status: {replicas: 9}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: all, finalizers: [example.com/a, example.com/b]}
spec: {podSelector: {}, ingress: [{}], egress: [{ports: [{port: 53}]}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {count/cronjobs.none: 1000, requests.storage: 1048576Mi}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: odd}
data: {protocol: "", cpu: 1000m, empty: null}
`

func TestWhatTheServerRespellsIsQuiet(t *testing.T) {
	o := start(t)
	set := append(decode(t, respelled), service("only-a-port"), statefulSet("db"), job("once", "j:1"), claim("files"), deployment("zero", replicas(0)),
		&corev1.Secret{ObjectMeta: named("empty"), Data: map[string][]byte{"nil": nil}})
	o.apply(set...)
	o.rests(set...)
	o.restart()
	o.rests(set...)

	live := get(o, deployment("respelled"))
	equal(t, "zeros", []any{*live.Spec.Replicas, *app(live).SecurityContext.RunAsUser, *get(o, deployment("zero")).Spec.Replicas}, []any{int32(0), int64(0), int32(0)})
	equal(t, "emptyDir", live.Spec.Template.Spec.Volumes[0].EmptyDir, &corev1.EmptyDirVolumeSource{})
	equal(t, "odd keys", get(o, configMap("odd")).Data, map[string]string{"protocol": "", "cpu": "1000m", "empty": ""})
	equal(t, "keys with a nil value", len(get(o, secret("empty")).Data), 1)
}

func TestTextThatLooksLikeAQuantityIsText(t *testing.T) {
	o := start(t)
	o.apply(configMap("c", "cpu", "1000m"))
	did(t, o.apply(configMap("c", "cpu", "1")), "Updated ConfigMap c")

	o.apply(configMap("c", "cpu", "1000m"), widget("w", "cpu", "1000m"))
	o.patch(configMap("c"), `{"data":{"cpu":"1"}}`)
	o.patch(widget("w"), `{"spec":{"settings":{"cpu":"1"}}}`)
	did(t, o.apply(configMap("c", "cpu", "1000m"), widget("w", "cpu", "1000m")), "Updated ConfigMap c", "Updated Widget w")
}

func TestMutatingWebhookIsQuiet(t *testing.T) {
	o := start(t)
	o.webhook("deployments", deployment("probe"), func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if bytes.Contains(r.Object.Raw, []byte("mirror/")) {
			return admissionv1.AdmissionResponse{Allowed: true}
		}
		return admissionv1.AdmissionResponse{
			Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"mirror/app:1"}]`),
		}
	})
	o.apply(deployment("web"))
	equal(t, "image", app(get(o, deployment("web"))).Image, "mirror/app:1")
	o.setStatus(deployment("web"), `{"status":{"collisionCount":1}}`)
	o.patch(deployment("web"), `{"metadata":{"labels":{"theirs":"x"}}}`)
	o.rests(deployment("web"))

	update(o, deployment("web"), image("mirror/other"))
	did(t, o.apply(deployment("web")), "Updated Deployment web")
	o.restart()
	version := get(o, deployment("web")).ResourceVersion
	o.apply(deployment("web"))
	equal(t, "applies after a restart", o.requests("PATCH"), []string{"deployments/web"})
	equal(t, "resourceVersion", get(o, deployment("web")).ResourceVersion, version)
	o.rests(deployment("web"))
}

func (o *operator) scale(d *appsv1.Deployment, n int32) {
	o.t.Helper()
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: n}}
	must(o.t, o.other.SubResource("scale").Update(o.t.Context(), o.blank(d), client.WithSubResourceBody(scale)))
	o.catchUp(d)
}

func TestDriftIsRepairedWithoutAResync(t *testing.T) {
	t.Parallel()
	web := deployment("web", replicas(0), func(d *appsv1.Deployment) {
		d.Labels, app(d).Args = map[string]string{"ours": "x"}, []string{"a", "b"}
		d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	})
	edit := func(fn func(*appsv1.Deployment)) func(*operator) { return func(o *operator) { update(o, web, fn) } }
	patch := func(obj client.Object, patch string) func(*operator) {
		return func(o *operator) { o.patch(obj, patch) }
	}
	policy := decode(t, `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p}, spec: {podSelector: {}}}`)[0]
	role := &rbacv1.Role{ObjectMeta: named("r"), Rules: readPods}
	for name, test := range map[string]struct {
		obj    client.Object
		meddle func(*operator)
	}{
		"an update":           {web, edit(image("app:2"))},
		"a removed variable":  {web, edit(func(d *appsv1.Deployment) { app(d).Env = app(d).Env[1:] })},
		"all variables gone":  {web, edit(func(d *appsv1.Deployment) { app(d).Env = nil })},
		"reordered variables": {web, edit(func(d *appsv1.Deployment) { app(d).Env[0], app(d).Env[1] = app(d).Env[1], app(d).Env[0] })},
		"reordered arguments": {web, edit(func(d *appsv1.Deployment) { app(d).Args = []string{"b", "a"} })},
		"a removed volume":    {web, edit(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Volumes = nil })},
		"a removed label":     {web, patch(web, `{"metadata":{"labels":{"ours":null}}}`)},
		"our manager label":   {web, patch(web, `{"metadata":{"labels":{"reconciler-gen.dev/manager":null}}}`)},
		"our set label":       {web, patch(web, `{"metadata":{"labels":{"reconciler-gen.dev/set":"other"}}}`)},
		"our annotations":     {web, patch(web, `{"metadata":{"annotations":null}}`)},
		"our reference":       {web, patch(web, `{"metadata":{"ownerReferences":null}}`)},
		"all our marks":       {web, patch(web, `{"metadata":{"labels":null,"annotations":null,"ownerReferences":null}}`)},
		"a scale from zero":   {web, func(o *operator) { o.scale(web, 3) }},
		"a deletion":          {web, func(o *operator) { o.delete(web) }},
		"an apply": {configMap("c", "k", "v"), func(o *operator) {
			must(o.t, o.plainApply(configMap("c", "k", "theirs")))
		}},
		"a Secret's value": {secret("s", "k", "v"), patch(secret("s"), `{"stringData":{"k":"theirs"}}`)},
		"an added rule": {role, func(o *operator) {
			update(o, role, func(r *rbacv1.Role) { r.Rules = append(r.Rules, allow("", "secrets", "*")) })
		}},
		"a narrowed selector":      {policy, patch(policy, `{"spec":{"podSelector":{"matchLabels":{"a":"b"}}}}`)},
		"a removed pull secret":    {serviceAccount("a", "ours"), patch(serviceAccount("a"), `{"imagePullSecrets":null}`)},
		"a custom map's only key":  {widget("w", "k", "v"), patch(widget("w"), `{"spec":{"settings":{"k":"theirs"}}}`)},
		"an only key that is zero": {widget("w", "k", ""), patch(widget("w"), `{"spec":{"settings":{"k":"theirs"}}}`)},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			must(t, o.follow(test.obj).Err)
			want := authored(t, get(o, test.obj))
			test.meddle(o)
			o.Converges(t, func() error {
				live := o.blank(test.obj)
				if err := o.other.Get(t.Context(), o.key(live), live); err != nil {
					return err
				}
				if diff := cmp.Diff(want, authored(t, live)); diff != "" {
					return errors.New(diff)
				}
				return nil
			})
		})
	}
}

// authored returns obj without what changes on every write.
func authored(t testing.TB, obj client.Object) map[string]any {
	t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	must(t, err)
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	return content
}

func TestWhatOthersAddStays(t *testing.T) {
	needsControllers(t)
	o := start(t)
	aggregate := map[string]string{"aggregate-to": o.namespace}
	set := func(version string) []client.Object {
		objects := []client.Object{
			deployment("web", image("app:"+version)),
			serviceAccount("web", "ours-"+version),
			&rbacv1.ClusterRole{ObjectMeta: named(o.namespace), AggregationRule: &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: aggregate}}}},
			webhooks(o.namespace, "\n"),
		}
		for _, obj := range objects {
			obj.SetLabels(map[string]string{"version": version})
		}
		return objects
	}
	web, account, role, hooks := deployment("web"), serviceAccount("web"), clusterRole(o.namespace), webhooks(o.namespace, "")
	o.follow(set("1")...)
	o.patch(web, `{"metadata":{"labels":{"theirs":"x"}},"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}}}`)
	update(o, web, func(d *appsv1.Deployment) {
		app(d).Env = slices.Insert(app(d).Env, 1, corev1.EnvVar{Name: "THEIRS"})
		d.Spec.Template.Spec.Containers = slices.Insert(d.Spec.Template.Spec.Containers, 0, corev1.Container{Name: "sidecar", Image: "s"})
	})
	o.scale(web, 7)
	update(o, account, func(a *corev1.ServiceAccount) {
		a.ImagePullSecrets = append(a.ImagePullSecrets, corev1.LocalObjectReference{Name: "theirs"})
	})
	o.patch(hooks, `{"webhooks":[{"name":"unused.example.com","clientConfig":{"caBundle":"Y2E="}}]}`)
	create(o, edited(clusterRole(o.namespace+"-part"), func(r *rbacv1.ClusterRole) { r.Labels = aggregate }))
	o.eventually("the rules are aggregated", func() bool { return len(get(o, role).Rules) == 1 })
	o.Quiet(t)
	o.restart()
	o.Quiet(t)
	equal(t, "writes", o.Requests(reconciletest.Write), nil)

	// The aggregation controller would put wiped rules back, but not unnoticed.
	for _, outcome := range o.follow(set("2")...).Objects {
		if outcome.ID.Kind == "ClusterRole" {
			equal(t, "changes to the role", outcome.Changes, []apply.Change{{Path: "metadata.labels.version", From: `"1"`, To: `"2"`}})
		}
	}
	o.Quiet(t)
	live := get(o, web)
	pod := live.Spec.Template
	equal(t, "the Deployment", []any{live.Labels["theirs"], *live.Spec.Replicas, len(pod.Annotations), pod.Spec.Containers[0].Name, pod.Spec.Containers[1].Image, len(pod.Spec.Containers[1].Env)},
		[]any{"x", int32(7), 1, "sidecar", "app:2", 3})
	equal(t, "pull secrets", get(o, account).ImagePullSecrets, serviceAccount("", "theirs", "ours-2").ImagePullSecrets)
	equal(t, "caBundle", string(get(o, hooks).Webhooks[0].ClientConfig.CABundle), "ca")

	for _, next := range []client.Object{serviceAccount("web"), edited(serviceAccount("web"), func(a *corev1.ServiceAccount) { a.Labels = aggregate })} {
		must(t, o.follow(next).Err)
		equal(t, "pull secrets once we have none", get(o, account).ImagePullSecrets, serviceAccount("", "theirs").ImagePullSecrets)
	}
}

func TestWhatWeDropGoes(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]func(*operator){"while running": func(*operator) {}, "while down": (*operator).restart} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.apply(deployment("web", replicas(5), func(d *appsv1.Deployment) { d.Labels = map[string]string{"ours": "x"} }),
				secret("s", "stays", "1", "goes", "2"), secret("changes", "k", "1"), secret("empties", "k", "1"))
			o.patch(deployment("web"), `{"metadata":{"labels":{"theirs":"x"}}}`)
			o.patch(secret("s"), `{"stringData":{"theirs":"3"}}`)
			between(o)

			set := []client.Object{
				deployment("web", func(d *appsv1.Deployment) { app(d).Env = app(d).Env[:1] }),
				secret("s", "stays", "1"), secret("changes", "k", "2"), secret("empties", "k", ""),
			}
			o.apply(set...)
			web := get(o, deployment("web"))
			equal(t, "the Deployment", []any{web.Labels["ours"], web.Labels["theirs"], len(app(web).Env), *web.Spec.Replicas}, []any{"", "x", 1, int32(5)})
			equal(t, "the Secrets", fmt.Sprintf("%s %s %s", get(o, secret("s")).Data, get(o, secret("changes")).Data, get(o, secret("empties")).Data),
				"map[stays:1 theirs:3] map[k:2] map[k:]")
			o.rests(set...)

			o.apply(deployment("web", replicas(2)))
			equal(t, "replicas that we set again", *get(o, web).Spec.Replicas, 2)
		})
	}
}

func TestAwkwardChangesConvergeInPlace(t *testing.T) {
	t.Parallel()
	exposed := func(kind corev1.ServiceType) client.Object {
		return edited(service("s"), func(s *corev1.Service) { s.Spec.Type = kind })
	}
	for name, forms := range map[string][2]client.Object{
		"strategy to Recreate": {deployment("d"), deployment("d", func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })},
		"strategy to OnDelete": {statefulSet("s"), edited(statefulSet("s"), func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType })},
		"value to valueFrom": {deployment("d"), deployment("d", func(d *appsv1.Deployment) {
			app(d).Env[0] = corev1.EnvVar{Name: "A", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.name"}}}
		})},
		"LoadBalancer to ClusterIP": {exposed(corev1.ServiceTypeLoadBalancer), exposed(corev1.ServiceTypeClusterIP)},
		"a renumbered port":         {service("s"), edited(service("s"), func(s *corev1.Service) { s.Spec.Ports[0].Port = 8080 })},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.apply(forms[0])
			first := get(o, forms[0])

			equal(t, "action", o.apply(forms[1]).Objects[0].Action, apply.Updated)
			equal(t, "UID", get(o, first).GetUID(), first.GetUID())
			o.restart()
			o.rests(forms[1])

			_, err := o.unplanned(forms[0]) // Node ports are drawn by lot.
			must(t, err)
			if _, isService := first.(*corev1.Service); !isService {
				equal(t, "the object after changing back", authored(t, get(o, first)), authored(t, first))
			}
		})
	}
}

func TestDriftOfTextThatReadsAsAHugeNumberIsRepaired(t *testing.T) {
	o := start(t)
	const token = "1234567890123456789012345678901e87654321"
	web := deployment("web", func(d *appsv1.Deployment) { app(d).Env[0].Value, app(d).Args = token, []string{token} })
	o.follow(web)
	update(o, web, func(d *appsv1.Deployment) { app(d).Env[0].Value = "theirs" })
	o.eventually("it is repaired", func() bool { return app(get(o, web)).Env[0].Value == token })
	o.patch(web, `{"spec":{"template":{"spec":{"containers":[{"name":"app","args":["theirs"]}]}}}}`)
	o.eventually("it is repaired", func() bool { return app(get(o, web)).Args[0] == token })
}

func TestDriftOfALongValueIsNamedAndAnAdditionWakesNobody(t *testing.T) {
	o := start(t)
	c := configMap("c", "file", strings.Repeat("ours ", 1000))
	o.follow(c)
	o.Quiet(t)
	o.patch(c, `{"metadata":{"labels":{"theirs":"x"}},"data":{"more":"`+strings.Repeat("theirs ", 1000)+`"}}`)
	o.Quiet(t)
	equal(t, "a wake-up for what was added", strings.Contains(o.Log(), "Waking the owner"), false)

	o.patch(c, `{"data":{"file":"`+c.Data["file"]+`!"}}`)
	o.eventually("it is repaired", func() bool { return get(o, c).Data["file"] == c.Data["file"] })
	contains(t, o.Log(), `"cause"="drifted" "paths"=["data.file"]`)
}
