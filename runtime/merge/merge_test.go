package merge_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/merge"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

const (
	account    = "apiVersion: v1, kind: ServiceAccount"
	claim      = "apiVersion: v1, kind: PersistentVolumeClaim"
	configMap  = "apiVersion: v1, kind: ConfigMap"
	deployment = "apiVersion: apps/v1, kind: Deployment"
	role       = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole"
	service    = "apiVersion: v1, kind: Service"
	webhooks   = "apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration"
)

func parse(t *testing.T, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte("{"+kind+", "+fields+"}"), &obj.Object))
	return obj
}

// typed returns obj as a client returns it: a struct that does not say its kind.
func typed(t *testing.T, obj *unstructured.Unstructured) client.Object {
	t.Helper()
	blank, err := scheme.Scheme.New(obj.GroupVersionKind())
	must(t, err)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, blank))
	blank.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return blank.(client.Object)
}

func untyped(_ *testing.T, obj *unstructured.Unstructured) client.Object { return obj }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestForUpdateCarriesWhatIsNotTheAuthors(t *testing.T) {
	for name, test := range map[string]struct{ kind, current, desired, want string }{
		"the server's metadata, but no data": {
			configMap, `metadata: {uid: u, resourceVersion: "7", generation: 2}, data: {old: x}`, `metadata: {resourceVersion: "1"}`,
			`metadata: {uid: u, resourceVersion: "7", generation: 2}`,
		},
		"no address over an explicit None": {
			service, `spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1]}`, `spec: {clusterIP: None}`, `spec: {clusterIP: None}`,
		},
		"labels and annotations, where desired wins": {
			configMap, `metadata: {labels: {a: theirs, b: theirs}, annotations: {c: theirs}}`, `metadata: {labels: {a: ours}}`,
			`metadata: {labels: {a: ours, b: theirs}, annotations: {c: theirs}}`,
		},
		"finalizers and owners": {
			configMap, `metadata: {finalizers: [a, b], ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: "1"}, {uid: "2"}]}`, `metadata: {finalizers: [c, a], ownerReferences: [{uid: "2", name: ours}]}`,
			`metadata: {finalizers: [a, b, c], ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: "1"}, {uid: "2", name: ours}]}`,
		},
		"a revision, where current wins": {
			deployment, `metadata: {annotations: {deployment.kubernetes.io/revision: "4"}}`, `metadata: {annotations: {deployment.kubernetes.io/revision: "1"}}`,
			`metadata: {annotations: {deployment.kubernetes.io/revision: "4"}}`,
		},
		"unset replicas":           {deployment, `spec: {replicas: 5}`, ``, `spec: {replicas: 5}`},
		"not replicas set to zero": {deployment, `spec: {replicas: 5}`, `spec: {replicas: 0}`, `spec: {replicas: 0}`},
		"addresses, and node ports by name": {
			service, `spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ipFamilies: [IPv4], ports: [{name: a, nodePort: 30001}, {name: b, nodePort: 30002}]}`,
			`spec: {type: NodePort, clusterIP: 10.0.0.2, ports: [{name: b}, {name: a, nodePort: 30009}, {name: c}]}`,
			`spec: {type: NodePort, clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ipFamilies: [IPv4], ports: [{name: b, nodePort: 30002}, {name: a, nodePort: 30009}, {name: c}]}`,
		},
		"not what the new type forbids": {
			service, `spec: {clusterIP: 10.0.0.1, ports: [{nodePort: 30001}]}`, `spec: {type: ExternalName, ports: [{port: 80}]}`, `spec: {type: ExternalName, ports: [{port: 80}]}`,
		},
		"secrets beside ours": {
			account, `secrets: [{name: token}], imagePullSecrets: [{name: theirs}, {name: both}]`, `imagePullSecrets: [{name: both}, {name: ours}]`,
			`secrets: [{name: token}], imagePullSecrets: [{name: theirs}, {name: both}, {name: ours}]`,
		},
		"an injected caBundle over a placeholder": {
			webhooks, `webhooks: [{name: a, clientConfig: {caBundle: YQ==}}, {name: b, clientConfig: {caBundle: Yg==}}]`,
			`webhooks: [{name: b, clientConfig: {caBundle: Cg==}}, {name: a, clientConfig: {caBundle: b3Vycw==}}]`,
			`webhooks: [{name: b, clientConfig: {caBundle: Yg==}}, {name: a, clientConfig: {caBundle: b3Vycw==}}]`,
		},
		"aggregated rules":    {role, `rules: [{verbs: [get]}]`, `aggregationRule: {}`, `aggregationRule: {}, rules: [{verbs: [get]}]`},
		"not any other rules": {role, `rules: [{verbs: [get]}]`, ``, ``},
		"a claim's binding":   {claim, `spec: {volumeName: v, storageClassName: fast}`, ``, `spec: {volumeName: v, storageClassName: fast}`},
	} {
		t.Run(name, func(t *testing.T) {
			type form = func(*testing.T, *unstructured.Unstructured) client.Object
			for _, forms := range [][2]form{{typed, typed}, {untyped, untyped}, {typed, untyped}, {untyped, typed}} {
				current, desired := forms[0](t, parse(t, test.kind, test.current)), forms[1](t, parse(t, test.kind, test.desired))
				for range 2 { // Merging again changes nothing.
					must(t, merge.ForUpdate(current, desired))
					equal(t, "desired", desired, forms[1](t, parse(t, test.kind, test.want)))
				}
				equal(t, "current", current, forms[0](t, parse(t, test.kind, test.current)))
			}
		})
	}
}

func TestMalformedObjectNamesTheFieldAndIsLeftAlone(t *testing.T) {
	const sound = `metadata: {uid: u}, spec: {clusterIP: 10.0.0.1}`
	for want, test := range map[string]struct{ current, desired string }{
		"spec must be an object":                    {sound, `spec: []`},
		"spec.ports must be a list":                 {sound, `spec: {type: NodePort, ports: 80}`},
		"spec.ports[1] must be an object":           {sound, `spec: {type: NodePort, ports: [{}, 80]}`},
		"current object: metadata.labels must be":   {`metadata: {labels: x}`, ``},
		"metadata.finalizers must be a list":        {sound, `metadata: {finalizers: x}`},
		"current object: spec.ports[0] must be an ": {`spec: {ports: [80]}`, `spec: {type: NodePort}`},
	} {
		desired := parse(t, service, test.desired)
		if err := merge.ForUpdate(parse(t, service, test.current), desired); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		equal(t, "desired", desired, parse(t, service, test.desired))
	}
	for want, current := range map[string]client.Object{"it is nil": (*corev1.Service)(nil), "a Secret into a Service": &corev1.Secret{}} {
		if err := merge.ForUpdate(current, &corev1.Service{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestForApplyOmitsWhatWouldWipeAnothersValue(t *testing.T) {
	for _, test := range []struct{ kind, desired, want string }{
		{role, `aggregationRule: {}, rules: []`, `aggregationRule: {}`},
		{role, `rules: []`, `rules: []`},
		{webhooks, `webhooks: [{clientConfig: {caBundle: Cg==}}, {clientConfig: {caBundle: ""}}, {clientConfig: {caBundle: YQ==}}]`, `webhooks: [{clientConfig: {}}, {clientConfig: {}}, {clientConfig: {caBundle: YQ==}}]`},
		{deployment, `metadata: {annotations: {deployment.kubernetes.io/revision: "1", a: b}}`, `metadata: {annotations: {a: b}}`},
		{service, `spec: {clusterIP: None}`, `spec: {clusterIP: None}`},
	} {
		desired := parse(t, test.kind, test.desired)
		must(t, merge.ForApply(desired))
		equal(t, test.desired, desired, parse(t, test.kind, test.want))
	}
}

func TestServerAcceptsEveryChangeOfAServicesType(t *testing.T) {
	cluster := reconciletest.Start(t, reconciletest.Options{})
	specs := []string{
		`type: ClusterIP`, `type: NodePort`, `type: LoadBalancer`, `type: LoadBalancer, externalTrafficPolicy: Local`, `type: ExternalName, externalName: example.com`,
	}
	for _, from := range specs {
		for _, to := range specs {
			metadata := `metadata: {name: web, namespace: ` + cluster.Namespace(t) + `}`
			current := typed(t, parse(t, service, metadata+`, spec: {ports: [{port: 80}], `+from+`}`))
			desired := typed(t, parse(t, service, metadata+`, spec: {ports: [{port: 80}], `+to+`}`))
			must(t, cluster.Client.Create(t.Context(), current))
			must(t, merge.ForUpdate(current, desired))
			if err := cluster.Client.Update(t.Context(), desired); err != nil {
				t.Errorf("from %q to %q: %v", from, to, err)
			}
			equal(t, from+" to "+to+" is a change", desired.GetResourceVersion() != current.GetResourceVersion(), from != to)
		}
	}
}
