package apply_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func account(name string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.Template.Spec.ServiceAccountName = name }
}

func deprecatedAccount(name string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.Template.Spec.DeprecatedServiceAccount = name }
}

func (o *operator) liveAccount() string {
	o.t.Helper()
	return get(o, deployment("web")).Spec.Template.Spec.ServiceAccountName
}

func TestAccountThatWeStopSettingGoes(t *testing.T) {
	o := start(t)
	o.apply(serviceAccount("web"), deployment("web", account("web")))
	did(t, o.apply(deployment("web")), "Updated Deployment web", "Deleted ServiceAccount web")
	equal(t, "account", o.liveAccount(), "")
	o.rests(deployment("web"))
}

func TestAccountThatAnotherWriterOnceEditedGoesToo(t *testing.T) {
	o := start(t)
	o.apply(deployment("web", account("web")))
	update(o, deployment("web"), account("theirs"))
	o.apply(deployment("web", account("web")))
	o.apply(deployment("web"))
	equal(t, "account", o.liveAccount(), "")
}

func TestAccountUnderItsDeprecatedNameIsRepaired(t *testing.T) {
	o := start(t)
	o.apply(deployment("web", deprecatedAccount("web")))
	update(o, deployment("web"), account("theirs"))
	o.apply(deployment("web", deprecatedAccount("web")))
	equal(t, "account", o.liveAccount(), "web")
}

func TestAccountThatOnlyAnotherWriterSetsStays(t *testing.T) {
	o := start(t)
	o.apply(deployment("web"))
	update(o, deployment("web"), account("theirs"))
	o.apply(deployment("web", image("app:2")))
	equal(t, "account", o.liveAccount(), "theirs")
}

func TestPullPolicyFollowsTheImageUnlessSomebodySetIt(t *testing.T) {
	o := start(t)
	policyWith := func(name string) corev1.PullPolicy {
		o.apply(deployment("web", image(name)))
		return app(get(o, deployment("web"))).ImagePullPolicy
	}
	equal(t, "policies", []corev1.PullPolicy{policyWith("app:1"), policyWith("app"), policyWith("app:2")}, []corev1.PullPolicy{"IfNotPresent", "Always", "IfNotPresent"})
	update(o, deployment("web"), func(d *appsv1.Deployment) { app(d).ImagePullPolicy = corev1.PullNever })
	equal(t, "their policy", policyWith("app:latest"), corev1.PullNever)
}

func TestEgressRulesTakeEffectAgainAfterAReplaceWithoutThem(t *testing.T) {
	o := start(t)
	policy := &networkingv1.NetworkPolicy{ObjectMeta: named("p"), Spec: networkingv1.NetworkPolicySpec{Egress: []networkingv1.NetworkPolicyEgressRule{{}}}}
	o.apply(policy)
	update(o, policy, func(p *networkingv1.NetworkPolicy) { p.Spec = networkingv1.NetworkPolicySpec{} })
	o.apply(policy)
	equal(t, "policy types", get(o, policy).Spec.PolicyTypes, []networkingv1.PolicyType{"Ingress", "Egress"})
}

func TestJobThatBecomesParallelLosesItsDefaultCompletions(t *testing.T) {
	o := start(t)
	parallel := edited(job("j", "j:1"), func(j *batchv1.Job) { j.Spec.Parallelism = new(int32(3)) })
	o.apply(job("j", "j:1"))
	_, err := o.try(parallel)
	mentions(t, err, "spec.completions")
	o.apply(job("j", "j:1"))
	did(t, o.apply(apply.Recreate(parallel)), "Recreated Job j")
	equal(t, "completions", get(o, parallel).Spec.Completions, nil)
}

func TestZeroThatTheServerDefaultsInsideAnAtomicValueIsNoDrift(t *testing.T) {
	o := start(t)
	binding := &rbacv1.RoleBinding{ObjectMeta: named("b"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "r"}}
	o.apply(binding)
	o.restart()
	did(t, o.apply(binding))
}

func TestAccountUnderItsDeprecatedNameWinsOverOneThatAnotherWriterShared(t *testing.T) {
	o := start(t)
	o.apply(deployment("web", account("old")))
	must(t, o.plainApply(deployment("web", account("old"))))
	o.catchUp(deployment("web"))
	o.apply(deployment("web", deprecatedAccount("new")))
	equal(t, "account", o.liveAccount(), "new")
}

func dualStack(s *corev1.Service) { s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack) }

func TestFamilyPolicyThatWeStopSettingGoes(t *testing.T) {
	o := start(t)
	o.apply(edited(service("web"), dualStack))
	o.apply(service("web"))
	equal(t, "policy", *get(o, service("web")).Spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	o.restart()
	did(t, o.apply(service("web")))
}

func TestHeadlessServiceGetsASelector(t *testing.T) {
	o := start(t)
	o.apply(edited(edited(service("web"), headless), func(s *corev1.Service) { s.Spec.Selector = nil }))
	o.apply(edited(service("web"), headless))
	equal(t, "policy", *get(o, service("web")).Spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
}

func headless(s *corev1.Service) { s.Spec.ClusterIP = corev1.ClusterIPNone }

func TestServiceBecomesHeadlessAndBackOnlyByRecreation(t *testing.T) {
	t.Parallel()
	for name, change := range map[string][2]*corev1.Service{
		"to headless": {service("web"), edited(service("web"), headless)},
		"from dual stack to headless with no selector": {edited(service("web"), dualStack), edited(service("web"), func(s *corev1.Service) {
			s.Spec.ClusterIP, s.Spec.Selector = corev1.ClusterIPNone, nil
		})},
		"from headless": {edited(service("web"), headless), service("web")},
	} {
		t.Run(name, func(t *testing.T) {
			o := start(t)
			o.apply(change[0])
			before := get(o, change[0])
			_, err := o.try(change[1])
			mentions(t, err, "spec.clusterIP", "not marked Recreate")
			equal(t, "resourceVersion", get(o, before).ResourceVersion, before.ResourceVersion)

			did(t, o.apply(apply.Recreate(change[1])), "Recreated Service web")
			equal(t, "headless", get(o, before).Spec.ClusterIP == corev1.ClusterIPNone, change[1].Spec.ClusterIP == corev1.ClusterIPNone)
			o.rests(change[1])
		})
	}
}

func TestOrdinaryChangeIsOneWrite(t *testing.T) {
	o := start(t)
	set := six()
	o.watch(set...)
	o.apply(set...)
	for _, change := range []struct {
		at  int
		obj client.Object
	}{
		{1, configMap("web", "k", "2")},
		{2, secret("web", "k", "2")},
		{4, edited(service("web"), func(s *corev1.Service) { s.Spec.Ports[0].Port = 81 })},
		{5, deployment("web", replicas(2), image("app:2"))},
		{5, deployment("web", replicas(3), image("app:2"), account("web"))},
		{5, deployment("web", replicas(3), image("app:2"), account("other"), fromSecret)},
	} {
		set[change.at] = change.obj
		o.apply(set...)
		if sent := o.Requests(costly...); len(o.Requests(reconciletest.Write)) != 1 || len(sent) > 2 {
			t.Errorf("a change to %T sent %v", change.obj, sent)
		}
	}
}
