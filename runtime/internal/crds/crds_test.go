package crds_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/crds"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

var shared = reconciletest.Shared(reconciletest.Options{
	CRDs: []*apiextensionsv1.CustomResourceDefinition{definition("idle.example.com"), definition("changed.example.com"), definition("removed.example.com")},
})

func definition(group string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "things." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.ClusterScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Thing", Plural: "things"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
			}},
		},
	}
}

func watch(ctx context.Context, config *rest.Config, changed func(string)) error {
	c, err := cluster.New(config)
	if err != nil {
		return err
	}
	return crds.Watch(ctx, c, changed)
}

func TestEachChangeIsAnnouncedAndRepeated(t *testing.T) {
	c := shared(t)
	var mu sync.Mutex
	calls := map[string]int{}
	if err := watch(t.Context(), c.Config, func(group string) {
		mu.Lock()
		defer mu.Unlock()
		calls[group] = min(calls[group]+1, 3)
	}); err != nil {
		t.Fatal(err)
	}
	if err := c.Client.Create(t.Context(), definition("added.example.com")); err != nil {
		t.Fatal(err)
	}
	c.Kubectl(t, "label", "crd", "things.changed.example.com", "touched=yes")
	c.Kubectl(t, "delete", "crd", "things.removed.example.com")
	reconciletest.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		if diff := cmp.Diff(map[string]int{"added.example.com": 3, "changed.example.com": 3, "removed.example.com": 3}, calls); diff != "" {
			return fmt.Errorf("calls (-want +got):\n%s", diff)
		}
		return nil
	})
}

func TestMissingVerbIsAnErrorAndNoHang(t *testing.T) {
	c := shared(t)
	for granted, missing := range map[string]string{"list": "watch", "watch": "list"} {
		rule := rbacv1.PolicyRule{APIGroups: []string{apiextensionsv1.GroupName}, Resources: []string{"customresourcedefinitions"}, Verbs: []string{granted}}
		if err := c.Client.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: granted}, Rules: []rbacv1.PolicyRule{rule}}); err != nil {
			t.Fatal(err)
		}
		c.Kubectl(t, "create", "clusterrolebinding", granted, "--clusterrole", granted, "--user", granted)
		user := c.AddUser(t, granted)
		reconciletest.Eventually(t, func() error {
			if err := watch(t.Context(), user.Config, nil); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "cannot "+missing) {
				return fmt.Errorf("want a refusal to %s, got: %w", missing, err)
			}
			return nil
		})
	}
}

func TestUnreachableServerIsAnError(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	if err := watch(t.Context(), &rest.Config{Host: "https://" + listener.Addr().String()}, nil); !strings.Contains(fmt.Sprint(err), "refused") {
		t.Errorf("got %v, want a refused connection", err)
	}
}
