package operator_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func TestReloadRestartsPodsWhoseTemplateIsPartlyIgnored(t *testing.T) {
	t.Parallel()
	for _, ignored := range []string{"spec.template.metadata.annotations", "spec.template.metadata", "spec.template"} {
		t.Run(ignored, func(t *testing.T) {
			s := newSpace(t)
			reconciletest.PlayNodes(t, s.Cluster, s.namespace)
			mgr := s.runListing(func(_ context.Context, w *widget, _ full.WidgetReader) ([]client.Object, error) {
				server := readingAll(deployment("server", "server"), []string{"settings"}, nil)
				return []client.Object{configMap("settings", w.Spec.Text), apply.Ignore(apply.Reload(server), ignored)}, nil
			})
			w := s.readyWidget()
			s.patch(deployment("server", ""), `{"spec": {"template": {"metadata": {"annotations": {"theirs": "stays"}}}}}`)

			var last string
			for _, text := range []string{"second", "third"} {
				s.setText(w, text)
				var annotations map[string]string
				mgr.Converges(t, func() error {
					var server appsv1.Deployment
					err := s.get("server", &server)
					annotations = server.Spec.Template.Annotations
					if annotations["reconciler-gen.dev/reloaded"] == last || annotations["theirs"] != "stays" {
						return errors.Join(err, fmt.Errorf("the pod template has the annotations %v", annotations))
					}
					return nil
				})
				last = annotations["reconciler-gen.dev/reloaded"]
			}
		})
	}
}
