package bench

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	cached "k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// helmOperator takes the steps of operator-framework's helm-operator-plugins, with Helm's own
// actions: it gets the release, and installs it if there is none. Otherwise it tries an upgrade as
// a dry run, and gets each object. It keeps unstructured informers on the kinds of the objects.
//
// It leaves out all else, which flatters it: it asks for the capabilities once, validates nothing
// against OpenAPI, computes no patches, sets no owner references and writes no status.
type helmOperator struct {
	mgr          manager.Manager
	namespace    string
	chart        *helmchart.Chart
	server       *kubernetes.Clientset
	discovery    discovery.CachedDiscoveryInterface
	capabilities *common.Capabilities
}

func startHelm(ctx context.Context, mgr manager.Manager, run *chartRun) (err error) {
	h := &helmOperator{mgr: mgr, namespace: run.namespace, capabilities: common.DefaultCapabilities.Copy()}
	var files []*archive.BufferedFile
	for name, file := range run.files {
		files = append(files, &archive.BufferedFile{Name: name, Data: file.Data})
	}
	if h.chart, err = loader.LoadFiles(files); err != nil {
		return err
	}
	if h.server, err = kubernetes.NewForConfig(mgr.GetConfig()); err != nil {
		return err
	}
	h.discovery = cached.NewMemCacheClient(h.server.Discovery())
	if h.capabilities.APIVersions, err = action.GetVersionSet(h.discovery); err != nil {
		return err
	}
	for _, kind := range chartKinds {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(kind)
		if _, err := mgr.GetCache().GetInformer(ctx, obj); err != nil {
			return err
		}
	}
	return ctrlbuilder.ControllerManagedBy(mgr).For(&corev1.PodTemplate{}).WatchesRawSource(run.source()).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, run.passed(req.Name, h.pass(ctx, req.Name))
		}))
}

func (h *helmOperator) pass(ctx context.Context, name string) error {
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	config.RESTClientGetter, config.Capabilities = h, h.capabilities
	config.KubeClient, config.Releases = kube.New(h), storage.Init(driver.NewSecrets(h.server.CoreV1().Secrets(h.namespace)))

	current, err := config.Releases.Last(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.DisableOpenAPIValidation, install.WaitStrategy = name, h.namespace, true, kube.HookOnlyStrategy
		_, err = install.RunWithContext(ctx, h.chart, chartValues())
		return err
	} else if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.DryRunStrategy, upgrade.DisableOpenAPIValidation, upgrade.WaitStrategy = h.namespace, action.DryRunServer, true, kube.HookOnlyStrategy
	wanted, err := upgrade.RunWithContext(ctx, name, h.chart, chartValues())
	if err != nil {
		return err
	}
	manifest := current.(*release.Release).Manifest
	if wanted.(*release.Release).Manifest != manifest {
		return errors.New("the release has changed")
	}
	objects, err := config.KubeClient.Build(strings.NewReader(manifest), false)
	if err != nil {
		return err
	}
	return objects.Visit(func(obj *resource.Info, _ error) error { return obj.Get() })
}

// These make it the RESTClientGetter that Helm asks for.

func (h *helmOperator) ToRESTConfig() (*rest.Config, error) {
	return rest.CopyConfig(h.mgr.GetConfig()), nil
}

func (h *helmOperator) ToRESTMapper() (meta.RESTMapper, error) { return h.mgr.GetRESTMapper(), nil }

func (h *helmOperator) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return h.discovery, nil
}

func (h *helmOperator) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: h.namespace}})
}
