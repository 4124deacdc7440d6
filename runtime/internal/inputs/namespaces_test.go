package inputs_test

import (
	"net/http/httptest"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// CachedNamespaces reads private fields of controller-runtime. This test fails if a new version changes them.
func TestNamespacesAreFoundInEachShapeOfCache(t *testing.T) {
	server := httptest.NewServer(nil)
	defer server.Close()
	secret, pod := corev1.SchemeGroupVersion.WithKind("Secret"), corev1.SchemeGroupVersion.WithKind("Pod")
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(secret, meta.RESTScopeNamespace)
	in := func(names ...string) map[string]cache.Config {
		configs := map[string]cache.Config{}
		for _, name := range names {
			configs[name] = cache.Config{}
		}
		return configs
	}
	secretsIn := func(names ...string) map[client.Object]cache.ByObject {
		return map[client.Object]cache.ByObject{&corev1.Secret{}: {Namespaces: in(names...)}}
	}
	all := []string{""}
	for name, test := range map[string]struct {
		options       cache.Options
		secrets, pods []string
	}{
		"unlimited":          {cache.Options{}, all, all},
		"one namespace":      {cache.Options{DefaultNamespaces: in("a")}, []string{"a"}, []string{"a"}},
		"two namespaces":     {cache.Options{DefaultNamespaces: in("b", "a")}, []string{"a", "b"}, []string{"a", "b"}},
		"one, and the rest":  {cache.Options{DefaultNamespaces: in("a", cache.AllNamespaces)}, all, all},
		"one kind limited":   {cache.Options{ByObject: secretsIn("c")}, []string{"c"}, all},
		"one kind elsewhere": {cache.Options{DefaultNamespaces: in("a"), ByObject: secretsIn("c")}, []string{"c"}, []string{"a"}},
	} {
		test.options.Mapper = mapper
		c, err := cache.New(&rest.Config{Host: server.URL}, test.options)
		if err != nil {
			t.Fatal(err)
		}
		secrets, pods := inputs.CachedNamespaces(c, secret), inputs.CachedNamespaces(c, pod)
		if !slices.Equal(secrets, test.secrets) || !slices.Equal(pods, test.pods) {
			t.Errorf("%s: Secrets are in %q and Pods in %q, want %q and %q", name, secrets, pods, test.secrets, test.pods)
		}
	}
}
