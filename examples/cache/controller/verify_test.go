package controller

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
	"github.com/reconcilergen/reconciler-gen/runtime/verify"
)

func TestCachePassesVerification(t *testing.T) {
	controller := NewCache()
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{controller.AddToScheme},
		CRDPaths:    []string{"../config/cache.example.com_caches.yaml"},
	})
	verify.Controller(t, cluster, controller, verify.Options{Samples: []string{"../config/sample.yaml"}})
}
