package operator_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/admitting"
	admittingctrl "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/admitting/generated/testv1ctrl"
	testv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/api/v1"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

type (
	admittingReader  = admittingctrl.WidgetReader
	admittingObjects = admittingctrl.WidgetObjects
)

const admittingManifests = "internal/fixture/admitting/config"

func (s space) admit(r admitting.Renderer, more ...reconciletest.Option) *reconciletest.Manager {
	s.t.Helper()
	return s.Run(s.t, admittingctrl.NewWidgetController(r, s.options()).Setup,
		append(more, reconciletest.InNamespaces(s.namespace), reconciletest.ServeWebhooks(admittingManifests))...)
}

// site renders a Service, a password that it reads back, a claim if the Widget has a size, and a
// Deployment. The Widget's text overrides the Deployment.
func site(ctx context.Context, w *widget, read admittingReader) (all admittingObjects, err error) {
	web, err := apply.Override(deployment("web", "web:1"), []byte(w.Spec.Text))
	if err != nil {
		return all, fmt.Errorf("spec.text: %w", err)
	}
	if _, err := read.GetSecret(ctx, client.ObjectKey{Name: "password"}); client.IgnoreNotFound(err) != nil {
		return all, err
	}
	all.Deployments, all.Secrets = []*appsv1.Deployment{web}, []*corev1.Secret{secret("password", "hunter2")}
	all.Services = []*corev1.Service{{ObjectMeta: named(w.Name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}}
	if w.Spec.Size != nil {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("data")}
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *w.Spec.Size}
		all.PersistentVolumeClaims = append(all.PersistentVolumeClaims, claim)
	}
	return all, nil
}

// An answer is what kubectl apply says.
type answer struct {
	t       *testing.T
	output  string
	refused bool
}

func (s space) kubectlApply(name, spec string, args ...string) answer {
	cmd := s.KubectlCommand(s.t.Context(), append(args, "apply", "--validate=false", "-n", s.namespace, "-f", "-")...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(
		"apiVersion: test.example.com/v1\nkind: Widget\nmetadata: {name: %q}\nspec: %s", name, spec))
	output, err := cmd.CombinedOutput()
	return answer{s.t, string(output), err != nil}
}

// previewed repeats an apply that a busy machine did not preview in time. It stores nothing.
func (s space) previewed(name, spec string) (a answer) {
	s.t.Helper()
	reconciletest.Eventually(s.t, func() error {
		if a = s.kubectlApply(name, spec, "--dry-run=server"); strings.Contains(a.output, "has not checked") {
			return errors.New(a.output)
		}
		return nil
	})
	return a
}

func (a answer) refuses(words ...string) {
	a.t.Helper()
	if !a.refused {
		a.t.Errorf("it was admitted: %s", a.output)
	}
	expectWords(a.t, a.output, append(words, "denied the request")...)
}

func (a answer) admits(words ...string) {
	a.t.Helper()
	if a.refused || len(words) == 0 && strings.Contains(a.output, "Warning") {
		a.t.Errorf("it was not simply admitted: %s", a.output)
	}
	expectWords(a.t, a.output, words...)
}

func TestWhatCanNeverWorkIsRefusedAtOnce(t *testing.T) {
	s := newSpace(t)
	mgr := s.admit(admitting.Renderer{WidgetRendererFunc: site})
	s.previewed("a.b", "{}").refuses("Service", "metadata.name")
	s.previewed("w", "{text: 'spec: {replcas: 2}'}").refuses("spec.text", "spec.replcas")
	s.previewed("w", "{text: 'spec: {replicas: -1}'}").refuses("Deployment", "spec.replicas")
	s.kubectlApply("w", "{every: soon}").refuses("spec.every")
	s.previewed("w", "{size: 2Gi}").admits()
	if writes := mgr.Requests(reconciletest.Write); len(writes) > 0 {
		t.Errorf("the previews wrote: %v", writes)
	}

	s.kubectlApply("w", "{size: 2Gi}").admits("created")
	mgr.Converges(t, s.says("w", apply.ReasonProgressing, ""))
	s.previewed("w", "{size: 1Gi}").refuses("PersistentVolumeClaim", "data")
}

func TestChartValuesThatMissTheSchemaAreRefused(t *testing.T) {
	s := newSpace(t)
	c, err := chart.New(nil, fstest.MapFS{
		"Chart.yaml":         {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"values.schema.json": {Data: []byte(`{"properties": {"text": {"type": "string", "maxLength": 8}}}`)},
		"templates/all.yaml": {Data: []byte(`
{{- if eq .Values.text "lookup" }}{{ $_ := required "create the license" (lookup "v1" "Secret" .Release.Namespace "license").data }}{{ end }}
{{- if eq .Values.text "required" }}{{ $_ := required "set a host" .Values.host }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}`)},
	}, chart.Options{})
	s.must(err)
	s.admit(admitting.Renderer{WidgetRendererFunc: func(ctx context.Context, w *widget, _ admittingReader) (admittingObjects, error) {
		manifests, err := c.Render(ctx, w, map[string]string{"text": w.Spec.Text})
		return admittingObjects{Manifests: manifests}, err
	}})
	s.previewed("w", "{text: short}").admits()
	s.previewed("w", "{text: much too long}").refuses("text")
	s.previewed("w", "{text: required}").refuses("set a host")
	s.previewed("w", "{text: lookup}").admits("Warning", "create the license")
}

func TestDryRunWarnsOfRestartsAndDeletions(t *testing.T) {
	s := newSpace(t)
	reconciletest.PlayNodes(t, s.Cluster, s.namespace)
	mgr := s.admit(admitting.Renderer{WidgetRendererFunc: func(ctx context.Context, w *widget, read admittingReader) (admittingObjects, error) {
		if w.Spec.Secret == "none" {
			return admittingObjects{}, operator.ErrNoDependents
		}
		all, err := site(ctx, w, read)
		if w.Spec.Secret == "unexposed" {
			all.Services = nil
		}
		return all, err
	}})
	s.kubectlApply("w", "{}").admits("created")
	mgr.Converges(t, s.says("w", apply.ReasonReady, ""))
	before := s.everything()
	mgr.ClearRequests()

	s.previewed("w", "{text: 'spec: {template: {spec: {containers: [{name: app, image: web-2}]}}}'}").
		admits("Warning: the pods of Deployment " + s.namespace + "/web will restart")
	s.previewed("w", "{text: 'spec: {replicas: 3}'}").admits()
	s.previewed("w", "{secret: unexposed}").admits("Warning: Service " + s.namespace + "/w will be deleted")
	s.previewed("w", "{secret: none}").admits("Warning: all of its dependents will be deleted")
	if writes := mgr.Requests(reconciletest.Write); len(writes) > 0 || s.everything() != before {
		t.Errorf("the previews changed something; they wrote %v", writes)
	}
	// The previews have left nothing in the applier's memory that a pass would act on.
	mgr.Quiet(t)
}

func TestPreviewAdmitsInAnyDoubt(t *testing.T) {
	s := newSpace(t)
	never := ctrlreconcile.TerminalError(errors.New("it cannot work"))
	s.admit(admitting.Renderer{WidgetRendererFunc: func(ctx context.Context, w *widget, read admittingReader) (all admittingObjects, err error) {
		switch w.Spec.Text {
		case "input":
			_, err = read.GetSecret(ctx, client.ObjectKey{Name: "license"})
			return all, err
		case "read":
			_, _ = read.GetSecret(ctx, client.ObjectKey{Name: "license"})
		case "list":
			_, _ = read.ListSecrets(ctx)
		case "poll":
			_, _ = reconcile.Poll(ctx, "key", time.Minute, func(context.Context) (int, error) {
				t.Error("a preview polled")
				return 0, nil
			})
		case "slow":
			<-t.Context().Done()
		case "panic":
			panic("oops")
		case "passing":
			return all, errors.New("try again")
		}
		return all, never
	}})
	s.previewed("w", "{text: certain}").refuses("it cannot work")
	s.previewed("w", "{text: input}").admits("Warning", "license does not exist")
	for _, doubt := range []string{"read", "list", "poll"} {
		s.previewed("w", "{text: "+doubt+"}").admits("Warning", "it cannot work")
	}
	s.previewed("w", "{text: panic}").admits("Warning", "panicked")
	s.previewed("w", "{text: passing}").admits("Warning", "try again")
	s.kubectlApply("w", "{text: slow}", "--dry-run=server").admits("has not checked")
}

func TestPreviewUsesCachedInputsButNeverRefusesOnThem(t *testing.T) {
	s := newSpace(t)
	render := func(ctx context.Context, w *widget, read admittingReader) (all admittingObjects, err error) {
		input, err := read.GetSecret(ctx, client.ObjectKey{Name: "input"})
		if err != nil {
			return all, err
		}
		name := string(input.Data["password"]) + w.Spec.Text
		return admittingObjects{ConfigMaps: []*corev1.ConfigMap{configMap(name, "")}}, nil
	}
	input, secrets := secret("input", "a"), &frozenWatch{resource: "secrets"}
	s.create(input, &widget{ObjectMeta: named("w")})
	mgr := s.admit(admitting.Renderer{WidgetRendererFunc: render}, reconciletest.Intercept(secrets.intercept))
	mgr.Converges(t, s.isReady("w"))

	mgr.ClearRequests()
	s.previewed("w", "{instances: 2}").admits("widget.test.example.com/w configured")
	if reads := mgr.Requests(reconciletest.Read); len(reads) > 0 {
		t.Errorf("the preview sent %v", reads)
	}

	// With the cached Secret the name would be too long.
	long := strings.Repeat("x", 253)
	s.previewed("w", "{text: "+long+"}").refuses("ConfigMap", "xxx")
	secrets.frozen.Store(true)
	s.patch(input, `{"stringData": {"password": ""}}`)
	s.previewed("w", "{text: "+long+"}").admits("will be deleted")
}

func TestBrokenOwnerCanBeChangedAndDeleted(t *testing.T) {
	s := newSpace(t)
	const broken = "text: 'spec: {replicas: -1}'"
	s.kubectlApply("w", "{"+broken+"}").admits("created")
	unreadable := s.kubectlApply("unreadable", "{every: soon}")
	unreadable.admits("created")
	w := &widget{ObjectMeta: named("w")}
	s.patch(w, `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	s.admit(admitting.Renderer{WidgetRendererFunc: site})
	reconciletest.Eventually(t, s.says("w", apply.ReasonApplyFailed, "spec.replicas"))

	s.patch(w, `{"metadata": {"labels": {"team": "web"}}}`)
	s.previewed("w", "{size: 1Gi, "+broken+"}").admits("Warning", "spec.replicas")
	s.previewed("w", "{text: 'spec: {replcas: 1}'}").refuses("replcas")
	s.previewed("w", "{}").admits()
	s.previewed("unreadable", "{every: soon, size: 1Gi}").admits("Warning", "spec.every")
	s.previewed("unreadable", "{every: 1m}").admits("configured")

	s.must(s.Client.Delete(t.Context(), w))
	s.patch(w, `{"spec": {"text": "spec: {replcas: 1}"}}`)
	s.patch(w, `{"metadata": {"finalizers": null}}`)
	reconciletest.Eventually(t, s.gone(w))
}

func TestValidatorSeesBothOwnersAndShowsNoSecret(t *testing.T) {
	s := newSpace(t)
	s.create(secret("license", "s3cr3t-value"))
	quoteLicense := func(ctx context.Context, read admittingReader) error {
		license, err := read.GetSecret(ctx, client.ObjectKey{Name: "license"})
		if err != nil {
			return err
		}
		return ctrlreconcile.TerminalError(fmt.Errorf("the license %s has expired", license.Data["password"]))
	}
	s.admit(admitting.Renderer{
		WidgetRendererFunc: func(ctx context.Context, w *widget, read admittingReader) (admittingObjects, error) {
			if w.Spec.Secret == "renderer" {
				return admittingObjects{}, quoteLicense(ctx, read)
			}
			return admittingObjects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, w.Spec.Text)}}, nil
		},
		Validate: func(ctx context.Context, old, w *widget, read admittingReader) error {
			switch {
			case w.Spec.Secret == "validator":
				return quoteLicense(ctx, read)
			case w.Spec.Secret == "panic":
				panic("oops")
			case old != nil && w.Spec.Text < old.Spec.Text:
				return fmt.Errorf("%s cannot be downgraded to %s", old.Spec.Text, w.Spec.Text)
			}
			return nil
		},
	})
	s.create(&widget{ObjectMeta: named("w"), Spec: testv1.WidgetSpec{Text: "v2"}})
	s.kubectlApply("w", "{text: v1}").refuses("v2 cannot be downgraded to v1")
	s.kubectlApply("other", "{secret: panic}").refuses("panic: oops")
	for _, who := range []string{"renderer", "validator"} {
		s.previewed("other", "{secret: "+who+"}").refuses("the license (hidden) has expired")
	}
	s.patch(&widget{ObjectMeta: named("w")}, `{"spec": {"text": "v3"}}`)
	reconciletest.Eventually(t, s.holds("w", "v3"))
}
