package verify_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	verifyv1 "github.com/reconcilergen/reconciler-gen/runtime/verify/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/fixture/generated/verifyv1ctrl"
)

type (
	app     = verifyv1.App
	reader  = verifyv1ctrl.AppReader
	objects = verifyv1ctrl.AppObjects
)

// An example is a small controller with one bug, or else its mended twin.
type example struct {
	mended bool
}

// A renderer is made of an example's functions. observe may be nil.
type renderer struct {
	verifyv1ctrl.AppRendererFunc
	observe func(*app, apply.Result)
}

func (r renderer) ObserveApp(_ context.Context, a *app, result apply.Result) error {
	if r.observe != nil {
		r.observe(a, result)
	}
	return nil
}

type actor struct {
	renderer
	actions func(context.Context, *app, reader) []operator.Action
}

func (r actor) AppActions(ctx context.Context, a *app, read reader) ([]operator.Action, error) {
	return r.actions(ctx, a, read), nil
}

func rendering(render func(a *app) objects) renderer {
	return renderer{AppRendererFunc: func(_ context.Context, a *app, _ reader) (objects, error) { return render(a), nil }}
}

func config(name, text string) objects {
	return objects{ConfigMaps: []*corev1.ConfigMap{{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"config": text}}}}
}

func server(name string, selector map[string]string, env ...corev1.EnvVar) objects {
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "server", Image: "server", Env: env}}},
	}
	return objects{Deployments: []*appsv1.Deployment{{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: pod},
	}}}
}

func instance(a *app) map[string]string { return map[string]string{"instance": a.Name} }

// optionalStruct is the sort of bug that Acto reported in OT-CONTAINER-KIT/redis-operator#283.
func (e example) optionalStruct() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		if e.mended && a.Spec.TLS == nil {
			return config(a.Name, "plain")
		}
		return config(a.Name, fmt.Sprint(a.Spec.TLS.Port))
	})
}

// envFromMap is the sort of bug that instana/instana-agent-operator#254 mended.
func (e example) envFromMap() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		var env []corev1.EnvVar
		for name, value := range a.Spec.Settings {
			env = append(env, corev1.EnvVar{Name: name, Value: value})
		}
		if e.mended {
			slices.SortFunc(env, func(a, b corev1.EnvVar) int { return strings.Compare(a.Name, b.Name) })
		}
		return server(a.Name, instance(a), env...)
	})
}

func (e example) timeInHeader() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		if e.mended {
			return config(a.Name, "# generated")
		}
		return config(a.Name, "# generated at "+time.Now().Format(time.RFC3339))
	})
}

func (e example) newPasswordEachTime() verifyv1ctrl.AppRenderer {
	return renderer{AppRendererFunc: func(ctx context.Context, a *app, read reader) (objects, error) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: a.Name}, Data: map[string][]byte{"password": []byte(rand.Text())}}
		if stored, err := read.GetSecret(ctx, client.ObjectKey{Name: a.Name}); err == nil && e.mended {
			secret.Data = stored.Data
		}
		return objects{Secrets: []*corev1.Secret{secret}}, nil
	}}
}

// unwiredField is the sort of bug in janus-idp/operator#19. The port counts only while TLS is enabled.
func (e example) unwiredField() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		text := fmt.Sprint(a.Spec.Version, a.Spec.Tenants)
		if tls := a.Spec.TLS; tls != nil && tls.Enabled {
			text += fmt.Sprint(tls.Port)
		}
		if e.mended {
			text += fmt.Sprint(a.Spec.Settings)
		}
		return config(a.Name, text)
	})
}

func (e example) passwordInURL() verifyv1ctrl.AppRenderer {
	return renderer{AppRendererFunc: func(ctx context.Context, a *app, read reader) (objects, error) {
		database, err := read.GetSecret(ctx, client.ObjectKey{Name: "database"})
		if err != nil {
			return objects{}, err
		}
		// The sample's user is called like its App, which is no leak.
		password := string(database.Data["password"])
		if e.mended {
			password = "$(PASSWORD)"
		}
		return server(a.Name, instance(a), corev1.EnvVar{Name: "URL", Value: "postgres://:" + password + "@database"}), nil
	}}
}

func (e example) suffixOnALongName() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: a.Name + "-headless"}, Spec: corev1.ServiceSpec{ClusterIP: "None"}}
		if e.mended {
			service.Name = a.Name
		}
		return objects{Services: []*corev1.Service{service}}
	})
}

func (e example) objectForEachItem() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		all, tenants := config(a.Name, ""), a.Spec.Tenants
		if e.mended {
			tenants = slices.Compact(slices.Sorted(slices.Values(tenants)))
		}
		for _, tenant := range tenants {
			all.ConfigMaps = append(all.ConfigMaps, config(a.Name+"."+tenant, "").ConfigMaps...)
		}
		return all
	})
}

func (e example) fixedName() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		if e.mended {
			return config(a.Name+"-config", "")
		}
		return config("app-config", "")
	})
}

func (e example) selectorWithoutInstance() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		selector := map[string]string{"name": "app"}
		if e.mended {
			maps.Copy(selector, instance(a))
		}
		return server(a.Name, selector)
	})
}

// versionInSelector is the sort of bug in keycloak/keycloak-k8s-resources#7.
func (e example) versionInSelector() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		all := server(a.Name, map[string]string{"instance": a.Name, "version": a.Spec.Version})
		if e.mended {
			all.Deployments[0].Spec.Selector.MatchLabels = instance(a)
		}
		return all
	})
}

func (e example) configWrittenOnce() verifyv1ctrl.AppRenderer {
	return rendering(func(a *app) objects {
		all := config(a.Name, a.Spec.Version)
		if !e.mended {
			apply.CreateOnly(all.ConfigMaps[0])
		}
		return all
	})
}

func (e example) failureIsFinal() verifyv1ctrl.AppRenderer {
	return renderer{AppRendererFunc: func(_ context.Context, a *app, _ reader) (objects, error) {
		if a.Spec.Version == "v2" || a.Status.Note == "failed" && !e.mended {
			a.Status.Note = "failed"
			return objects{}, reconcile.TerminalError(errors.New("the App has failed"))
		}
		a.Status.Note = ""
		return config(a.Name, ""), nil
	}}
}

func (e example) timeInStatus() verifyv1ctrl.AppRenderer {
	r := rendering(func(a *app) objects { return config(a.Name, "") })
	r.observe = func(a *app, _ apply.Result) {
		a.Status.Note = "synced"
		if !e.mended {
			a.Status.Note += " at " + time.Now().Format(time.RFC3339)
		}
	}
	return r
}

// secondCertificate is the sort of bug that Sieve reported, and percona/percona-xtradb-cluster-operator#1043 mended.
func (e example) secondCertificate() verifyv1ctrl.AppRenderer {
	actions := func(ctx context.Context, a *app, read reader) []operator.Action {
		names := []string{a.Name + "-ssl", a.Name + "-ssl-internal"}
		checked := names[:1]
		if e.mended {
			checked = names
		}
		if !slices.ContainsFunc(checked, func(name string) bool { return lacksSecret(ctx, read, name) }) {
			return nil
		}
		return []operator.Action{createSecrets(a, true, names...)}
	}
	return actor{rendering(func(a *app) objects { return config(a.Name, "") }), actions}
}

func (e example) secretWithoutOwner() verifyv1ctrl.AppRenderer {
	actions := func(ctx context.Context, a *app, read reader) []operator.Action {
		if !lacksSecret(ctx, read, a.Name+"-token") {
			return nil
		}
		return []operator.Action{createSecrets(a, e.mended, a.Name+"-token")}
	}
	return actor{rendering(func(a *app) objects { return config(a.Name, "") }), actions}
}

func lacksSecret(ctx context.Context, read reader, name string) bool {
	_, err := read.GetSecret(ctx, client.ObjectKey{Name: name})
	return apierrors.IsNotFound(err)
}

func createSecrets(a *app, owned bool, names ...string) operator.Action {
	return operator.Do("create the Secrets", func(ctx context.Context, c cluster.Cluster) error {
		for _, name := range names {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: name}}
			if owned {
				secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "verify.example.com/v1", Kind: "App", Name: a.Name, UID: a.UID}}
			}
			if err := c.GetClient().Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
		return nil
	})
}
