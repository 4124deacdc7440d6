package operator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	full "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/full/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// runTemplate starts an operator for a chart of one template, whose value "text" is the Widget's.
func (s space) runTemplate(template string) *reconciletest.Manager {
	s.t.Helper()
	c, err := chart.New(nil, fstest.MapFS{
		"Chart.yaml":         {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"templates/all.yaml": {Data: []byte(template)},
	}, chart.Options{})
	s.must(err)
	return s.runListing(func(ctx context.Context, w *widget, _ full.WidgetReader) ([]client.Object, error) {
		return c.Render(ctx, w, map[string]string{"text": w.Spec.Text})
	})
}

func (s space) setText(w *widget, text string) {
	s.t.Helper()
	s.patch(w, fmt.Sprintf(`{"spec": {"text": %q}}`, text))
}

func jobManifest(name, image, events string) string {
	annotations := "{}"
	if events != "" {
		annotations = `{helm.sh/hook: "` + events + `"}`
	}
	return fmt.Sprintf(`
---
apiVersion: batch/v1
kind: Job
metadata:
  name: %s
  annotations: %s
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "%s"}]}}}
`, name, annotations, image)
}

// runsJob waits for an unfinished Job with this name and image, and returns a func that completes it.
func (s space) runsJob(name, image string) (complete func()) {
	s.t.Helper()
	reconciletest.Eventually(s.t, func() error {
		var found batchv1.Job
		if err := s.get(name, &found); err != nil {
			return err
		}
		if has := found.Spec.Template.Spec.Containers[0].Image; has != image || found.Status.Succeeded > 0 {
			return fmt.Errorf("the Job has the image %q and the status %+v, want a new run of %q", has, found.Status, image)
		}
		return nil
	})
	return func() { s.must(reconciletest.CompleteJob(s.t.Context(), s.Client, s.key(name))) }
}

func TestHelmsKeepOnALiveObjectKeepsIt(t *testing.T) {
	s := newCollectedSpace(t)
	mgr := s.runTemplate(`
{{- range ternary (list "leaves" "plain" "stays") (list "stays") (eq .Values.text "") }}
---
{apiVersion: v1, kind: Secret, metadata: {name: {{ . }}}}
{{- end }}`)
	w := s.readyWidget()
	mgr.Stop()
	for _, name := range []string{"leaves", "stays"} {
		s.patch(secret(name, ""), `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`)
	}
	s.setText(w, "fewer")
	mgr.Restart(t).Converges(t, s.gone(secret("plain", "")))
	s.must(s.Client.Delete(t.Context(), w, foreground))
	reconciletest.Eventually(t, s.gone(w))
	s.must(errors.Join(s.get("leaves", &corev1.Secret{}), s.get("stays", &corev1.Secret{})))
}

func TestHelmsKeepThatARendererCopiesFromItsOwnerKeepsNothing(t *testing.T) {
	s := newSpace(t)
	mgr := s.runListing(func(_ context.Context, w *widget, _ full.WidgetReader) ([]client.Object, error) {
		copied := configMap("copied"+w.Spec.Text, "")
		copied.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
		return []client.Object{copied}, nil
	})
	s.setText(s.readyWidget(), "-anew")
	mgr.Converges(t, s.gone(configMap("copied", "")))
}

func TestEmptyValueOfAChartIsLeftToWhoeverFillsIt(t *testing.T) {
	s := newSpace(t)
	mgr := s.runTemplate(`
apiVersion: v1
kind: Secret
metadata: {name: tls, labels: {text: "{{ .Values.text }}"}}
type: kubernetes.io/tls
data: {tls.crt: "", tls.key: ""}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {seeded: "", text: "{{ .Values.text }}"}`)
	holds := func(certificate, seeded, text string) func() error {
		return func() error {
			var tls corev1.Secret
			var settings corev1.ConfigMap
			err := errors.Join(s.get("tls", &tls), s.get("settings", &settings))
			got := []string{string(tls.Data["tls.crt"]), settings.Data["seeded"], settings.Data["text"], tls.Labels["text"]}
			if want := []string{certificate, seeded, text, text}; !slices.Equal(got, want) {
				return errors.Join(err, fmt.Errorf("the values are %q, want %q", got, want))
			}
			return err
		}
	}
	w := s.readyWidget()
	s.patch(secret("tls", ""), `{"stringData": {"tls.crt": "issued", "tls.key": "issued"}}`)
	s.patch(configMap("settings", ""), `{"data": {"seeded": "filled"}}`)
	mgr.Quiet(t)
	s.must(holds("issued", "filled", "")())

	s.setText(w, "ours")
	reconciletest.Eventually(t, holds("issued", "filled", "ours"))
	mgr = mgr.Restart(t)
	s.setText(w, "")
	mgr.Converges(t, holds("issued", "filled", ""))
}

func TestHooksOfOneNameEachRunAtTheirOwnEvent(t *testing.T) {
	s := newSpace(t)
	var template string
	for _, event := range []string{"post-upgrade", "pre-install", "post-install", "pre-upgrade", "pre-delete", "post-delete"} {
		template += jobManifest("hook", event, event)
	}
	mgr := s.runTemplate(template + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: state}}")
	w := &widget{ObjectMeta: named("w")}
	s.create(w)
	s.runsJob("hook", "pre-install")()
	complete := s.runsJob("hook", "post-install")
	mgr = mgr.Restart(t)
	complete()
	mgr.Converges(t, s.says("w", apply.ReasonReady, ""))

	s.setText(w, "upgraded")
	s.runsJob("hook", "pre-upgrade")()
	s.runsJob("hook", "post-upgrade")()
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	mgr = mgr.Restart(t)
	mgr.Quiet(t)
	if writes := mgr.Requests(reconciletest.Write); len(writes) > 0 {
		t.Errorf("a restart wrote %v", writes)
	}

	s.must(s.Client.Delete(t.Context(), w))
	s.runsJob("hook", "pre-delete")()
	s.runsJob("hook", "post-delete")()
	reconciletest.Eventually(t, s.gone(w))
}

func TestHookAndOrdinaryObjectOfOneNameTakeTurns(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"before-hook-creation", "hook-succeeded"} {
		t.Run(policy, func(t *testing.T) {
			s := newSpace(t)
			mgr := s.runTemplate(jobManifest("migrate", "migrate{{ .Values.text }}", "pre-install,pre-upgrade") + `---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: ` + policy + `}
data: {text: "for the migration"}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {text: "for the server"}}`)
			w := &widget{ObjectMeta: named("w")}
			s.create(w)
			for _, version := range []string{"", "2"} {
				s.setText(w, version)
				complete := s.runsJob("migrate", "migrate"+version)
				mgr = mgr.Restart(t)
				mgr.Resync(t)
				s.must(s.holds("settings", "for the migration")())
				complete()
				mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
				s.must(s.holds("settings", "for the server")())
			}
			s.patch(configMap("settings", ""), `{"data": {"text": "edited"}}`)
			reconciletest.Eventually(t, s.holds("settings", "for the server"))
		})
	}
}

func TestTwoHooksOfOneNameForOneEventAreRefused(t *testing.T) {
	s := newSpace(t)
	s.runTemplate(jobManifest("hook", "a", "pre-install,post-install") + jobManifest("hook", "b", "post-install"))
	s.create(&widget{ObjectMeta: named("w")})
	reconciletest.Eventually(t, s.says("w", apply.ReasonApplyFailed, "in the set twice"))
}

func TestJobWithARandomNameRunsAgainWhenItChanges(t *testing.T) {
	s := newSpace(t)
	const image = "seed{{ .Values.text }}"
	s.runTemplate(jobManifest("seed-{{ randAlphaNum 5 | lower }}", image, ""))
	w := &widget{ObjectMeta: named("w")}
	s.create(w)
	var jobs batchv1.JobList
	reconciletest.Eventually(t, func() error {
		if err := s.Client.List(t.Context(), &jobs, client.InNamespace(s.namespace)); err != nil || len(jobs.Items) == 0 {
			return errors.Join(err, errors.New("there is no Job"))
		}
		return nil
	})
	name := jobs.Items[0].Name
	s.runsJob(name, "seed")()
	s.setText(w, "2")
	s.runsJob(name, "seed2")()
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
}

func TestJobWithAFixedNameIsNotRunAgainAsHelmWouldNot(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	s.runTemplate(jobManifest("seed", "seed{{ .Values.text }}", ""))
	s.setText(s.readyWidget(), "2")
	reconciletest.Eventually(t, s.says("w", apply.ReasonApplyFailed, "Job"))
	var found batchv1.Job
	s.must(s.get("seed", &found))
	if image := found.Spec.Template.Spec.Containers[0].Image; strings.HasSuffix(image, "2") {
		t.Errorf("the Job was recreated with the image %q", image)
	}
}
