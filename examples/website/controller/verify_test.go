package controller_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
	"github.com/reconcilergen/reconciler-gen/runtime/verify"
)

func TestWebsitePassesVerification(t *testing.T) {
	websites := webv1ctrl.NewWebsiteController(controller.Renderer{}, operator.Options{})
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{websites.AddToScheme},
		CRDPaths:    []string{"../config/web.example.com_websites.yaml"},
	})
	verify.Controller(t, cluster, websites, verify.Options{Samples: []string{"../sample.yaml"}})
}
