package dryrun_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/dryrun"
)

// Enabled rests on how controller-runtime and client-go treat a patch. This test fails if a new version changes that.
func TestDryRunIsFoundThroughWrappersWithNoRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got %s %s", r.Method, r.URL) }))
	defer server.Close()
	kind, mapper := corev1.SchemeGroupVersion.WithKind("Secret"), meta.NewDefaultRESTMapper(nil)
	mapper.Add(kind, meta.RESTScopeNamespace)
	for _, want := range []bool{false, true} {
		c, err := client.New(&rest.Config{Host: server.URL}, client.Options{Mapper: mapper, DryRun: &want, FieldOwner: "wrapped"})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := dryrun.Enabled(t.Context(), c, kind); got != want || err != nil {
			t.Errorf("got %t, %v, want %t", got, err, want)
		}
		if _, err := dryrun.Enabled(t.Context(), c, kind.GroupVersion().WithKind("Unknown")); !meta.IsNoMatchError(err) {
			t.Errorf("with a kind that is not served: got %v", err)
		}
	}
}
