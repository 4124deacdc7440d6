package operator_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/admitting"
	admittingctrl "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/admitting/generated/testv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func installAdmitting(t *testing.T) *installation {
	return install(t, "admitting", admittingManifests, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{controllerOf(render(nil)).AddToScheme},
		CRDPaths:    []string{"internal/fixture/config/test.example.com_widgets.yaml"},
	})
}

func admittingProgram() operator.Program {
	renderer := func(_ context.Context, w *widget, _ admittingReader) (admittingObjects, error) {
		return admittingObjects{ConfigMaps: []*corev1.ConfigMap{configMap(w.Name, w.Spec.Text)}}, nil
	}
	return programOf(admittingctrl.NewWidgetController(admitting.Renderer{WidgetRendererFunc: renderer}, operator.Options{}))
}

// webhook returns the client configuration of the webhook whose name begins with prefix, and what a caller of it trusts.
func (in *installation) webhook(ctx context.Context, prefix string) (urlPath string, trust *tls.Config, err error) {
	var configuration admissionregistrationv1.ValidatingWebhookConfiguration
	if err := in.Client.Get(ctx, client.ObjectKey{Name: in.name}, &configuration); err != nil {
		return "", nil, err
	}
	isIt := func(w admissionregistrationv1.ValidatingWebhook) bool { return strings.HasPrefix(w.Name, prefix) }
	config := configuration.Webhooks[slices.IndexFunc(configuration.Webhooks, isIt)].ClientConfig
	authorities, err := cert.NewPoolFromBytes(config.CABundle)
	if err != nil {
		return "", nil, err
	}
	host := in.name + "-webhook." + in.namespace + ".svc"
	return *config.Service.Path, &tls.Config{RootCAs: authorities, ServerName: host, MinVersion: tls.VersionTLS12}, nil
}

// servedBy returns the certificate of a replica, if the caBundle of a moment before trusts it.
func (in *installation) servedBy(ctx context.Context, e endpoint) (*x509.Certificate, error) {
	_, trust, err := in.webhook(ctx, "validate.")
	if err != nil {
		return nil, err
	}
	connection, err := (&tls.Dialer{Config: trust}).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	return connection.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}

// keepApplying creates owners in dry runs, which need the validator's answer, and shakes hands with each ready replica.
func (in *installation) keepApplying() (stop func()) {
	ctx, cancel := context.WithCancel(in.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			w := &widget{ObjectMeta: named("trial")}
			w.Namespace = in.namespace
			errs := []error{in.Client.Create(ctx, w, client.DryRunAll)}
			for _, e := range in.readyEndpoints() {
				_, err := in.servedBy(ctx, e)
				errs = append(errs, err)
			}
			if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
				in.t.Errorf("a request failed: %v", err)
				return
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	in.t.Cleanup(stop)
	return stop
}

// serveStored waits until the Secret has another certificate than the given PEM, and all replicas serve it.
func (in *installation) serveStored(replaced []byte, replicas ...endpoint) *corev1.Secret {
	in.t.Helper()
	stored := &corev1.Secret{}
	reconciletest.Eventually(in.t, func() error {
		if err := in.get(in.name+"-webhook-tls", stored); err != nil {
			return err
		}
		if bytes.Equal(stored.Data[corev1.TLSCertKey], replaced) {
			return errors.New("the certificate has not been replaced")
		}
		certificates, err := cert.ParseCertsPEM(stored.Data[corev1.TLSCertKey])
		in.must(err)
		for _, e := range replicas {
			served, err := in.servedBy(in.t.Context(), e)
			if err != nil || !served.Equal(certificates[0]) {
				return errors.Join(fmt.Errorf("%s does not serve the stored certificate", e.address), err)
			}
		}
		return nil
	})
	return stored
}

// aged returns the certificate in a Secret as it would be a few seconds before the last third of its life.
func (in *installation) aged(stored *corev1.Secret) []byte {
	pair, err := tls.X509KeyPair(stored.Data[corev1.TLSCertKey], stored.Data[corev1.TLSPrivateKeyKey])
	in.must(err)
	renewal := time.Now().Add(4 * time.Second)
	pair.Leaf.NotBefore, pair.Leaf.NotAfter = renewal.Add(-2*time.Hour), renewal.Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, pair.Leaf, pair.Leaf, pair.Leaf.PublicKey, pair.PrivateKey)
	in.must(err)
	encoded, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	in.must(err)
	return encoded
}

func TestNoRequestFailsForWantOfATrustedCertificate(t *testing.T) {
	in := installAdmitting(t)
	first, second := in.start(admittingProgram()), in.start(admittingProgram())
	reconciletest.Eventually(t, func() error {
		if len(in.readyEndpoints()) == 0 {
			return errors.New("no replica is ready")
		}
		return nil
	})
	stop := in.keepApplying()
	stored := in.serveStored(nil, first, second)

	in.must(in.Client.Delete(t.Context(), stored))
	third := in.start(admittingProgram())
	stored = in.serveStored(stored.Data[corev1.TLSCertKey], first, second, third)

	stored.Data[corev1.TLSCertKey] = in.aged(stored)
	in.must(in.Client.Update(t.Context(), stored))
	in.serveStored(stored.Data[corev1.TLSCertKey], first, second, third)

	in.applyManifests()
	in.applyManifests("--server-side", "--force-conflicts")
	in.create(&widget{ObjectMeta: named("w")})
	reconciletest.Eventually(t, in.says("w", apply.ReasonReady, ""))
	stop()

	// An idle operator sends nothing, however often it is probed.
	reconciletest.Eventually(t, func() error {
		in.takeRequests()
		for range 6 {
			if ready := in.readyEndpoints(); len(ready) != 3 {
				return fmt.Errorf("%d replicas are ready", len(ready))
			}
			time.Sleep(500 * time.Millisecond)
		}
		if requests := in.takeRequests(); len(requests) > 0 {
			return fmt.Errorf("the replicas sent %q", requests)
		}
		return nil
	})
}

func TestOnlyAReviewWithTheTokenIsAnsweredAndAnOutageLocksNobodyOut(t *testing.T) {
	in := installAdmitting(t)
	program := admittingProgram()
	program.Setup = func(_ context.Context, mgr manager.Manager) error {
		mgr.GetWebhookServer().Register("/own", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "own answer") }))
		return nil
	}
	only := in.start(program)
	reconciletest.Eventually(t, only.ready)
	previewPath, trust, err := in.webhook(t.Context(), "preview.")
	in.must(err)
	validatePath, _, err := in.webhook(t.Context(), "validate.")
	in.must(err)
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	post := func(urlPath, body string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+only.address+urlPath, strings.NewReader(body))
		in.must(err)
		request.Header.Set("Content-Type", "application/json")
		response, err := caller.Do(request)
		in.must(err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		in.must(err)
		return string(text)
	}
	review := fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"operation": "CREATE",
		"object": {"apiVersion": "test.example.com/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": %q, "uid": "1"}}}}`, in.namespace)

	expectWords(t, post(previewPath, review), `"allowed":true`)
	expectWords(t, post("/own", review), "own answer")
	for _, wrong := range []string{path.Dir(previewPath), path.Dir(previewPath) + "/guess", path.Dir(previewPath) + "/" + path.Base(validatePath)} {
		expectWords(t, post(wrong, review), "404 page not found")
	}
	expectWords(t, post(previewPath, "{"), `"code":400`)
	expectWords(t, post(previewPath, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}`), `"code":400`)
	expectWords(t, post(previewPath, strings.Repeat(" ", 7<<20)), `"code":413`)

	w := &widget{ObjectMeta: named("w")}
	w.Finalizers = []string{"example.com/hold"}
	in.create(w)
	reconciletest.Eventually(t, in.says("w", apply.ReasonReady, ""))
	only.stop()

	err = in.Client.Patch(t.Context(), w, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"text": "new"}}`)))
	if err == nil || !strings.Contains(err.Error(), "validate.widget") || strings.Contains(err.Error(), path.Base(previewPath)) {
		t.Errorf("a change of the spec that nobody has validated gives %v", err)
	}
	in.patch(w, `{"metadata": {"labels": {"team": "web"}}}`)
	in.must(in.Client.Delete(t.Context(), w))
	in.patch(w, `{"metadata": {"finalizers": null}}`)
	reconciletest.Eventually(t, in.gone(w))
	in.takeRequests()
}

func TestOperatorServesNothingWhereNoWebhookIsInstalled(t *testing.T) {
	s := newSpace(t)
	address := reconciletest.ReserveAddress(t).String()
	args := []string{"--kubeconfig", s.Kubeconfig, "-n", s.namespace, "--lease-namespace", s.namespace, "--webhook-address", address}
	r := startReplica(t, admittingProgram(), args...)
	s.create(&widget{ObjectMeta: named("w")})
	reconciletest.Eventually(t, s.says("w", apply.ReasonReady, ""))
	reconciletest.Eventually(t, r.ready)
	if connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err == nil {
		t.Errorf("the operator listens at %s", connection.RemoteAddr())
	}
	if s.get("admitting-webhook-tls", &corev1.Secret{}) == nil {
		t.Error("the operator has made a certificate")
	}

	program := admittingProgram()
	program.Manager = func(options *manager.Options) { options.WebhookServer = webhook.NewServer(webhook.Options{}) }
	var log strings.Builder
	code := program.Execute(t.Context(), args, io.Discard, &log)
	output{code: code, stderr: log.String()}.expect(t, 2, "replaces the webhook server")
}
