package generator_test

import (
	"context"
	"fmt"
	"os"

	"github.com/reconcilergen/reconciler-gen/generator"
)

// A test can make sure that the generated code is up to date.
func ExampleRun() {
	status := generator.Run(context.Background(), []string{"check", "--config", "../codegen.yaml"}, os.Stdout, os.Stdout)
	fmt.Println("exit status", status)
	// Output: exit status 0
}
