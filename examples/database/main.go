// Database is an operator that runs a replicated Valkey for each Database object.
package main

import (
	"github.com/reconcilergen/reconciler-gen/examples/database/controller"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
)

//go:generate go tool reconciler-gen

// image is part of the build, so a new one reaches the databases as a paced rollout.
const image = "valkey/valkey:9.1"

func main() {
	renderer := controller.Renderer{Image: image}
	operator.Main(
		dbv1ctrl.NewDatabaseController(renderer, operator.Options{}),
		dbv1ctrl.NewDatabaseUserController(renderer, operator.Options{}),
	)
}
