// Website is an operator that runs a web server for each Website object.
package main

import (
	"github.com/reconcilergen/reconciler-gen/examples/website/controller"
	"github.com/reconcilergen/reconciler-gen/examples/website/generated/webv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
)

//go:generate go run ../../generator/cmd/reconciler-gen

func main() {
	operator.Main(webv1ctrl.NewWebsiteController(controller.Renderer{}, operator.Options{}))
}
