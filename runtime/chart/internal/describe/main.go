// Describe prints, as JSON, what an operator needs in order to run a chart. The command
// "reconciler-gen new" runs it in the user's module, so that the generator does not link Helm.
//
//	describe CHART [VALUES]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: describe CHART [VALUES]")
	}
	var values map[string]any
	if len(args) > 1 {
		text, err := os.ReadFile(args[1])
		if err != nil {
			return err
		}
		if err := yaml.Unmarshal(text, &values); err != nil {
			return fmt.Errorf("%s: %w", args[1], err)
		}
	}
	loaded, err := loader.Load(args[0])
	if err != nil {
		return err
	}
	found, err := describe(context.Background(), newSubject(loaded, values))
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(found)
}
