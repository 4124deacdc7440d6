// This is cache-operator. Run it with --help for its commands.
package main

import (
	_ "time/tzdata" // The image has no time zones of its own.

	"github.com/reconcilergen/reconciler-gen/examples/cache/controller"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
)

func main() {
	operator.Main(controller.NewCache())
}
