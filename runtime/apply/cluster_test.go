package apply_test

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// blank returns an empty object with the identity that obj has in the cluster.
func (o *operator) blank(obj client.Object) client.Object {
	blank := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(client.Object)
	blank.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	blank.SetName(obj.GetName())
	blank.SetNamespace(cmp.Or(obj.GetNamespace(), o.namespace)) // A client ignores it for a cluster-scoped kind.
	return blank
}

func (o *operator) key(obj client.Object) client.ObjectKey {
	return client.ObjectKeyFromObject(o.blank(obj))
}

func get[T client.Object](o *operator, obj T) T {
	o.t.Helper()
	live := o.blank(obj)
	must(o.t, o.other.Get(o.t.Context(), o.key(obj), live))
	return live.(T)
}

func exists(o *operator, obj client.Object) bool {
	o.t.Helper()
	err := o.other.Get(o.t.Context(), o.key(obj), o.blank(obj))
	must(o.t, client.IgnoreNotFound(err))
	return err == nil
}

// alive reports whether obj exists and is not being deleted. It reads once, since obj may go at any moment.
func alive(o *operator, obj client.Object) bool {
	o.t.Helper()
	live := o.blank(obj)
	err := o.other.Get(o.t.Context(), o.key(obj), live)
	must(o.t, client.IgnoreNotFound(err))
	return err == nil && live.GetDeletionTimestamp() == nil
}

// create is another writer's Create.
func create[T client.Object](o *operator, obj T) T {
	o.t.Helper()
	obj.SetNamespace(o.key(obj).Namespace)
	must(o.t, o.other.Create(o.t.Context(), obj))
	return obj
}

// update is another writer's Update.
func update[T client.Object](o *operator, obj T, edit func(T)) {
	o.t.Helper()
	must(o.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		return o.other.Update(o.t.Context(), edited(get(o, obj), edit))
	}))
	o.catchUp(obj)
}

// applyAs is a forced server-side apply, with none of the applier's care.
func (o *operator) applyAs(manager string, obj, answer client.Object, options ...client.PatchOption) error {
	o.t.Helper()
	data, err := json.Marshal(untyped(o.t, obj)[0])
	must(o.t, err)
	options = append(options, client.FieldOwner(manager), client.ForceOwnership)
	return o.cluster.Client.Patch(o.t.Context(), answer, client.RawPatch(types.ApplyYAMLPatchType, data), options...)
}

// awaitCollector returns when the garbage collector has dealt with all that came before.
func (o *operator) awaitCollector() {
	o.t.Helper()
	garbage := configMap("")
	garbage.GenerateName = "garbage-"
	garbage.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}}
	o.awaitGone(create(o, garbage))
}

// survive asserts that objects exist, once the garbage collector has caught up.
func (o *operator) survive(objects ...client.Object) {
	o.t.Helper()
	if hasControllers(o.t) {
		o.awaitCollector()
	}
	for _, obj := range objects {
		if !alive(o, obj) {
			o.t.Fatalf("%T %s was deleted", obj, obj.GetName())
		}
	}
}

// released asserts that objects survive with no tie to an applier or an owner.
func (o *operator) released(objects ...client.Object) {
	o.t.Helper()
	o.survive(objects...)
	for _, obj := range objects {
		live := get(o, obj)
		equal(o.t, "owners of "+obj.GetName(), live.GetOwnerReferences(), nil)
		equal(o.t, "marks of "+obj.GetName(), live.GetLabels()["reconciler-gen.dev/set"]+live.GetAnnotations()["reconciler-gen.dev/member"], "")
	}
}

// restricted runs the operator with only these rights, beside those on its owner.
func restricted(rules ...rbacv1.PolicyRule) func(*operator) {
	return func(o *operator) {
		o.user = o.cluster.AddUser(o.t, o.namespace)
		create(o, &rbacv1.ClusterRole{ObjectMeta: named(o.namespace), Rules: append(rules,
			allow("example.com", "widgets", "get", "list", "watch", "patch"), allow("example.com", "widgets/status", "patch"),
			allow("events.k8s.io", "events", "create", "patch"),
		)})
		create(o, &rbacv1.ClusterRoleBinding{
			ObjectMeta: named(o.namespace),
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: o.namespace},
			Subjects:   []rbacv1.Subject{{Kind: "User", Name: o.namespace}},
		})
		reconciletest.Eventually(o.t, func() error { return o.user.Client.List(o.t.Context(), &WidgetList{}) })
	}
}

func allow(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// A judge is an admission webhook.
type judge = func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse

func (o *operator) serve(answer judge) registrationv1.WebhookClientConfig {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = new(answer(review.Request))
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(w).Encode(review)
	}))
	o.t.Cleanup(server.Close)
	return registrationv1.WebhookClientConfig{
		URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
}

func (o *operator) ownNamespace() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": o.namespace}}
}

func onRequests(resource string, operations ...registrationv1.OperationType) []registrationv1.RuleWithOperations {
	return []registrationv1.RuleWithOperations{{
		Operations: operations, Rule: registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
	}}
}

// webhook has answer admit each write of resource in the operator's namespace, from when it returns.
func (o *operator) webhook(resource string, probe client.Object, answer judge) {
	o.t.Helper()
	var called sync.Map
	create(o, &registrationv1.MutatingWebhookConfiguration{ObjectMeta: named(o.namespace), Webhooks: []registrationv1.MutatingWebhook{{
		Name: "hook.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
		NamespaceSelector: o.ownNamespace(), Rules: onRequests(resource, registrationv1.Create, registrationv1.Update),
		ClientConfig: o.serve(func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
			called.Store(r.Name, true)
			return answer(r)
		}),
	}}})
	o.eventually("the webhook is called", func() bool {
		_ = o.other.Create(o.t.Context(), in(o.namespace, probe.DeepCopyObject().(client.Object)), client.DryRunAll)
		_, ok := called.Load(probe.GetName())
		return ok
	})
}

// A valve holds back the events of an operator's watches while it is shut.
type valve struct {
	resource string
	gate     sync.RWMutex
}

func (v *valve) intercept(r reconciletest.Request, send func() (*http.Response, error)) (*http.Response, error) {
	response, err := send()
	if err == nil && r.Class == reconciletest.Watch && strings.HasSuffix(r.Path, "/"+v.resource) {
		response.Body = throttled{response.Body, v}
	}
	return response, err
}

// shut returns the func that opens the valve again, as the end of the test does.
func (v *valve) shut(o *operator) (open func()) {
	v.gate.Lock()
	open = sync.OnceFunc(v.gate.Unlock)
	o.t.Cleanup(open)
	return open
}

type throttled struct {
	io.ReadCloser
	valve *valve
}

func (t throttled) Read(p []byte) (int, error) {
	n, err := t.ReadCloser.Read(p)
	t.valve.gate.RLock()
	defer t.valve.gate.RUnlock()
	return n, err
}
