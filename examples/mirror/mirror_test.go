package mirror_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/examples/mirror"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var hub = reconciletest.Shared(reconciletest.Options{})

// A place is a namespace on some cluster.
type place struct {
	t       *testing.T
	cluster *reconciletest.Cluster
	name    string
}

func newPlace(t *testing.T, cluster *reconciletest.Cluster) place {
	t.Helper()
	return place{t, cluster, cluster.Namespace(t)}
}

func (p place) run(members bool, options ...reconciletest.Option) *reconciletest.Manager {
	m := mirror.Mirror{Home: p.name, Members: members}
	return p.cluster.Run(p.t, m.Setup, append(options, func(_ *rest.Config, o *manager.Options) { o.Cache = m.Cache() })...)
}

// team returns a namespace that has opted in, and has a ServiceAccount with a pull secret of its own.
func (p place) team(cluster *reconciletest.Cluster) place {
	team := newPlace(p.t, cluster)
	team.must(cluster.Client.Create(p.t.Context(), &corev1.ServiceAccount{
		ObjectMeta: team.meta("builder"), ImagePullSecrets: []corev1.LocalObjectReference{{Name: "theirs"}},
	}))
	team.optIn(p.name)
	return team
}

func (p place) optIn(home string) {
	p.patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.name}}, `{"metadata":{"labels":{%q:%q}}}`, mirror.FromLabel, home)
}

func (p place) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.name, Name: name}
}

func (p place) secret(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: p.meta(name)} }

func (p place) create(name, label string, kind corev1.SecretType, data map[string]string) {
	p.t.Helper()
	secret := &corev1.Secret{ObjectMeta: p.meta(name), Type: kind, StringData: data}
	secret.Labels = map[string]string{label: "true"}
	p.must(p.cluster.Client.Create(p.t.Context(), secret))
}

// registry creates registry credentials that are told apart by a version.
func (p place) registry(name, label, version string) {
	p.t.Helper()
	p.create(name, label, corev1.SecretTypeDockerConfigJson, map[string]string{corev1.DockerConfigJsonKey: "{}", "version": version})
}

func (p place) patch(obj client.Object, format string, args ...any) {
	p.t.Helper()
	p.must(p.cluster.Client.Patch(p.t.Context(), obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (p place) delete(name string) {
	p.t.Helper()
	p.must(p.cluster.Client.Delete(p.t.Context(), p.secret(name)))
}

// has checks the place's Secrets, as "name=version ...", and its account's pull secrets.
func (p place) has(secrets, pullSecrets string) func() error {
	return func() error {
		var list corev1.SecretList
		account := &corev1.ServiceAccount{ObjectMeta: p.meta("builder")}
		p.must(p.cluster.Client.List(p.t.Context(), &list, client.InNamespace(p.name)))
		p.must(client.IgnoreNotFound(p.cluster.Client.Get(p.t.Context(), client.ObjectKeyFromObject(account), account)))
		var held, listed []string
		for _, secret := range list.Items {
			held = append(held, secret.Name+"="+string(secret.Data["version"]))
		}
		for _, entry := range account.ImagePullSecrets {
			listed = append(listed, entry.Name)
		}
		if diff := cmp.Diff([]string{secrets, pullSecrets}, []string{strings.Join(held, " "), strings.Join(listed, " ")}); diff != "" {
			return fmt.Errorf("Secrets and pull secrets in %s (-want +got):\n%s", p.name, diff)
		}
		return nil
	}
}

func (p place) await(secrets, pullSecrets string) {
	p.t.Helper()
	reconciletest.Eventually(p.t, p.has(secrets, pullSecrets))
}

// awaitHeld waits for the finalizer, which the copies do not wait for.
func (p place) awaitHeld(name string) {
	p.t.Helper()
	reconciletest.Eventually(p.t, func() error {
		secret := p.secret(name)
		if p.must(p.cluster.Client.Get(p.t.Context(), client.ObjectKeyFromObject(secret), secret)); len(secret.Finalizers) == 0 {
			return fmt.Errorf("%s has no finalizer", name)
		}
		return nil
	})
}

func (p place) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func awaitLog(t *testing.T, m *reconciletest.Manager, part string) {
	t.Helper()
	reconciletest.Eventually(t, func() error {
		if !strings.Contains(m.Log(), part) {
			return fmt.Errorf("the log does not say %q", part)
		}
		return nil
	})
}

func TestSharedSecretIsCopiedKeptAndWithdrawn(t *testing.T) {
	t.Parallel()
	home := newPlace(t, hub(t))
	team, bystander := home.team(hub(t)), newPlace(t, hub(t))
	home.optIn(home.name)
	home.registry("registry", mirror.ShareLabel, "1")
	home.registry("private", "other", "1")
	home.create("token", mirror.ShareLabel, corev1.SecretTypeOpaque, map[string]string{"version": "1"})
	bystander.registry("outsider", mirror.ShareLabel, "1")
	m := home.run(false)
	m.Converges(t, team.has("registry=1 token=1", "theirs registry"))
	bystander.await("outsider=1", "")

	home.patch(home.secret("registry"), `{"stringData":{"version":"2"}}`)
	team.patch(team.secret("token"), `{"stringData":{"version":"edited"}}`)
	team.await("registry=2 token=1", "theirs registry")

	home.patch(home.secret("registry"), `{"metadata":{"labels":null}}`)
	team.await("token=1", "theirs")
	home.patch(home.secret("registry"), `{"metadata":{"labels":{%q:"true"}}}`, mirror.ShareLabel)
	team.await("registry=2 token=1", "theirs registry")

	team.optIn("")
	m.Converges(t, team.has("", "theirs"))
}

func TestSourceOutlivesItsCopiesAcrossARestart(t *testing.T) {
	t.Parallel()
	home := newPlace(t, hub(t))
	team := home.team(hub(t))
	home.registry("registry", mirror.ShareLabel, "1")
	m := home.run(false)
	team.await("registry=1", "theirs registry")
	home.awaitHeld("registry")
	team.patch(team.secret("registry"), `{"metadata":{"finalizers":["example.com/slow"]}}`)

	m.Stop()
	home.delete("registry")
	m = m.Restart(t)
	m.Resync(t)
	home.must(home.has("registry=1", "")())
	team.patch(team.secret("registry"), `{"metadata":{"finalizers":null}}`)
	home.await("", "")
	team.await("", "theirs")
}

func TestTakenNameKeepsNoRevokedSecretAlive(t *testing.T) {
	t.Parallel()
	home := newPlace(t, hub(t))
	good, bad := home.team(hub(t)), home.team(hub(t))
	bad.registry("clash", "other", "theirs")
	home.registry("clash", mirror.ShareLabel, "1")
	home.registry("revoked", mirror.ShareLabel, "1")
	m := home.run(false)
	reconciletest.Eventually(t, func() error {
		if good.has("clash=1 revoked=1", "theirs revoked clash")() == nil {
			return nil // Pull secrets are listed in the order of their arrival.
		}
		return good.has("clash=1 revoked=1", "theirs clash revoked")()
	})
	bad.await("clash=theirs revoked=1", "theirs revoked")
	awaitLog(t, m, bad.name+"/clash")

	home.delete("revoked")
	good.await("clash=1", "theirs clash")
	bad.await("clash=theirs", "theirs")
	bad.delete("clash")
	bad.await("clash=1", "theirs clash")
}

func TestSharingAndDeletingSurviveAFailureAtEachWrite(t *testing.T) {
	t.Parallel()
	reconciletest.FailEachWrite(t, func(t *testing.T, fault reconciletest.Option) {
		home := newPlace(t, hub(t))
		team := home.team(hub(t))
		home.registry("registry", mirror.ShareLabel, "1")
		home.run(false, fault)
		team.await("registry=1", "theirs registry")
		home.awaitHeld("registry")
		home.delete("registry")
		home.await("", "")
		team.await("", "theirs")
	})
}

// It looks for leaked goroutines, so it cannot run in parallel.
func TestMemberClustersComeAndGo(t *testing.T) {
	home, east := newPlace(t, hub(t)), reconciletest.Start(t, reconciletest.Options{})
	local, remote := home.team(hub(t)), home.team(east)
	join := func(name, kubeconfig string) {
		home.create(name, mirror.MemberLabel, corev1.SecretTypeOpaque, map[string]string{mirror.KubeconfigKey: kubeconfig})
	}
	data, err := os.ReadFile(east.Kubeconfig)
	home.must(err)
	kubeconfig := string(data)
	closedAddress := reconciletest.ReserveAddress(t).String()

	home.registry("registry", mirror.ShareLabel, "1")
	m := home.run(true)
	m.Converges(t, local.has("registry=1", "theirs registry"))
	before := goleak.IgnoreCurrent()

	join("garbled", "{")
	join("down", strings.Replace(kubeconfig, strings.Trim(strings.TrimPrefix(east.Config.Host, "https://"), "/"), closedAddress, 1))
	join("east", kubeconfig)
	remote.await("registry=1", "theirs registry")
	awaitLog(t, m, "member garbled: the kubeconfig cannot be parsed")
	awaitLog(t, m, closedAddress+": connect: connection refused")
	home.patch(home.secret("registry"), `{"stringData":{"version":"2"}}`)
	remote.await("registry=2", "theirs registry")
	local.await("registry=2", "theirs registry")

	home.delete("down")
	home.delete("east")
	reconciletest.Eventually(t, func() error { return goleak.Find(before) })
	home.patch(home.secret("registry"), `{"metadata":{"labels":null}}`)
	local.await("", "theirs")
	remote.must(remote.has("registry=2", "theirs registry")())

	join("east", kubeconfig)
	remote.await("", "theirs")
}
