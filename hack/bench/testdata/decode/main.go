// Decode reads manifests.yaml, in a process that a test can put caps on.
package main

import (
	"fmt"
	"os"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

func main() {
	file, err := os.Open("manifests.yaml")
	if err == nil {
		_, err = apply.Decode(file)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}
