// Reconciler-gen generates Kubernetes controllers, their mocks and their manifests from
// a codegen.yaml. Run it with --help for its usage.
package main

import (
	"context"
	"os"

	"github.com/reconcilergen/reconciler-gen/generator"
)

func main() {
	os.Exit(generator.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
}
