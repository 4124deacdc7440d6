package operator_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	shopv1 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/versioned/api/v1"
	shopv2 "github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/versioned/api/v2"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/versioned/generated/versionedv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/fixture/versioned/next/generated/versionedv2ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

func shopObjects(name, image string) ([]*appsv1.Deployment, []*batchv1.Job) {
	hook := &batchv1.Job{ObjectMeta: named(name + "-setup"), Spec: batchv1.JobSpec{Template: podTemplate("setup", image)}}
	hook.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return []*appsv1.Deployment{deployment(name, image)}, []*batchv1.Job{apply.Hook(apply.PreSync, hook)}
}

func shopsOfV1() operator.Controller {
	renderer := func(_ context.Context, shop *shopv1.Shop, _ versionedv1ctrl.ShopReader) (all versionedv1ctrl.ShopObjects, _ error) {
		all.Deployments, all.Jobs = shopObjects(shop.Name, shop.Spec.Image)
		return all, nil
	}
	return versionedv1ctrl.NewShopController(versionedv1ctrl.ShopRendererFunc(renderer), operator.Options{})
}

func shopsOfV2() operator.Controller {
	renderer := func(_ context.Context, shop *shopv2.Shop, _ versionedv2ctrl.ShopReader) (all versionedv2ctrl.ShopObjects, _ error) {
		all.Deployments, all.Jobs = shopObjects(shop.Name, shop.Spec.Repository+":"+shop.Spec.Tag)
		return all, nil
	}
	return versionedv2ctrl.NewShopController(versionedv2ctrl.ShopRendererFunc(renderer), operator.Options{})
}

// serveVersions applies the CRD with only the given versions, of which the first is stored.
func (in *installation) serveVersions(names ...string) {
	spec := in.manifest("CustomResourceDefinition").Object["spec"].(map[string]any)
	var versions []any
	for _, version := range spec["versions"].([]any) {
		content := version.(map[string]any)
		content["storage"] = content["name"] == names[0]
		if slices.Contains(names, content["name"].(string)) {
			versions = append(versions, content)
		}
	}
	spec["versions"] = versions
	in.applyManifests()
}

// runsShop is a check that a Shop is ready, and that its dependents name it in the given version.
func (in *installation) runsShop(name, version string) func() error {
	return func() error {
		shop, web, hook := &shopv2.Shop{}, &appsv1.Deployment{}, &batchv1.Job{}
		for key, obj := range map[string]client.Object{name: web, name + "-setup": hook} {
			if err := in.get(key, obj); err != nil {
				return err
			}
			if owner := obj.GetOwnerReferences()[0].APIVersion; owner != "versioned.example.com/"+version {
				return fmt.Errorf("the owner of %s is of %s", key, owner)
			}
		}
		if err := in.get(name, shop); err != nil {
			return err
		}
		if shop.Status.ObservedGeneration != shop.Generation || !meta.IsStatusConditionTrue(shop.Status.Conditions, apply.ConditionReady) {
			return fmt.Errorf("the Shop has the status %+v", shop.Status)
		}
		return nil
	}
}

func TestVersionIsAddedMigratedAndRemovedWithNothingLostOrRestarted(t *testing.T) {
	in := install(t, "versioned", "internal/fixture/versioned/config", reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{shopsOfV1().AddToScheme},
	})
	reconciletest.PlayNodes(t, in.Cluster, in.namespace)
	in.serveVersions("v1", "v2")
	running := in.start(programOf(shopsOfV1()))
	reconciletest.Eventually(t, running.ready)

	applyShop := func(version, name, spec string) {
		manifest := fmt.Sprintf("apiVersion: versioned.example.com/%s\nkind: Shop\nmetadata: {name: %s}\nspec: %s", version, name, spec)
		in.Kubectl(t, "apply", "--server-side", "--validate=false", "-n", in.namespace, "-f", writeFile(t, "shop.yaml", manifest))
	}
	applyShop("v1", "old", "{image: 'web:1'}")
	applyShop("v2", "new", "{repository: web, tag: '2'}")
	workloads := func() string {
		const columns = "custom-columns=:.metadata.uid,:.spec.template" // Pods restart only if these change.
		return in.Kubectl(t, "get", "deployments,jobs", "-n", in.namespace, "-o", columns)
	}
	reconciletest.Eventually(t, in.runsShop("old", "v1"))
	reconciletest.Eventually(t, in.runsShop("new", "v1"))
	before := workloads()
	var asV1 shopv1.Shop
	in.must(in.get("new", &asV1))
	if asV1.Spec.Image != "web:2" {
		t.Errorf("a Shop that was written as v2 reads as %+v", asV1.Spec)
	}

	running.stop()
	in.serveVersions("v2", "v1")
	running = in.start(programOf(shopsOfV2()))
	reconciletest.Eventually(t, in.runsShop("old", "v2"))
	reconciletest.Eventually(t, in.runsShop("new", "v2"))
	var stdout, stderr strings.Builder
	args := []string{"migrate", "--kubeconfig", in.Kubeconfig}
	code := operator.Execute(t.Context(), args, nil, &stdout, operator.Terminal{Writer: &stderr}, shopsOfV2())
	output{code, stdout.String(), stderr.String()}.expect(t, 0, "Shop: rewrote 2 of 2", "Shop: 2 rewritten, and only v2 is stored")

	running.stop()
	in.serveVersions("v2")
	reconciletest.Eventually(t, func() error {
		if in.get("old", &shopv1.Shop{}) == nil {
			return errors.New("v1 is still served")
		}
		return nil
	})
	// With the operator down, nothing could convert what is left of v1.
	applyShop("v2", "old", "{repository: web, tag: '1'}")
	var crd apiextensionsv1.CustomResourceDefinition
	in.must(in.Client.Get(t.Context(), client.ObjectKey{Name: "shops.versioned.example.com"}, &crd))
	if stored := crd.Status.StoredVersions; !slices.Equal(stored, []string{"v2"}) {
		t.Errorf("the stored versions are %q", stored)
	}
	reconciletest.Eventually(t, in.start(programOf(shopsOfV2())).ready)
	reconciletest.Eventually(t, in.runsShop("old", "v2"))
	reconciletest.Eventually(t, in.runsShop("new", "v2"))
	if after := workloads(); after != before {
		t.Errorf("the workloads were:%s\nand are:%s", before, after)
	}
	in.takeRequests()
}

func TestRenderConvertsAnOwnerOfAnotherVersion(t *testing.T) {
	args := []string{"render", "-"}
	execute(t, "{apiVersion: versioned.example.com/v2, kind: Shop, metadata: {name: s}, spec: {repository: web, tag: two}}", args, shopsOfV1()).
		expect(t, 0, "image: web:two")
	execute(t, "{apiVersion: versioned.example.com/v1, kind: Shop, metadata: {name: s}, spec: {image: 'web:one'}}", args, shopsOfV2()).
		expect(t, 0, "image: web:one")
	execute(t, "{apiVersion: versioned.example.com/v3, kind: Shop, metadata: {name: s}}", args, shopsOfV2()).
		expect(t, 2, "only a cluster can convert")
}

func TestClusterOfTheKitConvertsWithNoManager(t *testing.T) {
	t.Parallel()
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{shopsOfV1().AddToScheme},
		CRDPaths:    []string{"internal/fixture/versioned/config/versioned.example.com_shops.yaml"},
	})
	s := space{cluster, t, cluster.Namespace(t)}
	s.create(&shopv1.Shop{ObjectMeta: named("s"), Spec: shopv1.ShopSpec{Image: "web:1"}})
	var shop shopv2.Shop
	s.must(s.get("s", &shop))
	if want := (shopv2.ShopSpec{Repository: "web", Tag: "1"}); shop.Spec != want {
		t.Errorf("got %+v, want %+v", shop.Spec, want)
	}
}
