package main

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/controller"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
	"github.com/reconcilergen/reconciler-gen/runtime/verify"
)

// The played pods have no address, so the actions find no server here. The other tests run them on real servers.
func TestBothControllersPassVerification(t *testing.T) {
	t.Parallel()
	cluster := reconciletest.Start(t, reconciletest.Options{
		AddToScheme: []func(*runtime.Scheme) error{dbv1.AddToScheme},
		CRDPaths:    []string{"config"},
	})
	renderer := controller.Renderer{Image: image}
	for name, c := range map[string]operator.Controller{
		"Database":     dbv1ctrl.NewDatabaseController(renderer, operator.Options{}),
		"DatabaseUser": dbv1ctrl.NewDatabaseUserController(renderer, operator.Options{}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			verify.Controller(t, cluster, c, verify.Options{Samples: []string{"sample.yaml", "testdata/default-class.yaml"}})
		})
	}
}
