// Package generator is the reconciler-gen command. It reads a codegen.yaml, finds
// the kinds that it lists, renders their code in memory, and only then compares
// that with the disk or writes it.
package generator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
)

const modulePath = "github.com/reconcilergen/reconciler-gen"

var errStale = errors.New("generated code is out of date; run reconciler-gen to update it")

// Run runs the command with the arguments that follow its name, and returns its
// exit status: 0 for success, 1 if check found stale files, 2 for a failure.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newCommand()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrln(err)
	if errors.Is(err, errStale) {
		return 1
	}
	return 2
}

func newCommand() *cobra.Command {
	var configFile string
	root := &cobra.Command{
		Use:   "reconciler-gen",
		Short: "Generate Kubernetes controllers, their mocks and their manifests",
		Long: `Generate typed reconcilers, loops, controllers, gomock mocks, CRDs and a role for the
Kubernetes kinds that codegen.yaml lists. A run that succeeds prints nothing; one that
fails changes nothing.

A codegen.yaml can be as short as this:

  resources:
    - package: k8s.io/api/core/v1
      kinds: [Secret, Namespace]
    - package: ./api/v1`,
		Example: `  go tool reconciler-gen new Website --group web.example.com   # start an operator
  go tool reconciler-gen init                                  # start from a module's own kinds
  go tool reconciler-gen                                       # generate
  go tool reconciler-gen --config api/codegen.yaml             # generate from another config
  go tool reconciler-gen check                                 # fail in CI if the output is stale`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return generate(cmd.Context(), configFile, cmd.ErrOrStderr())
		},
	}
	root.PersistentFlags().StringVar(&configFile, "config", config.DefaultFile,
		"the config `file`; paths in it are relative to it")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	root.AddCommand(newCheckCommand(&configFile), newInitCommand(&configFile), newNewCommand(&configFile))
	return root
}

func newCheckCommand(configFile *string) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Print what generating would change, and write nothing",
		Long: `Print what generating would change as a unified diff, and write nothing.
The exit status is 0 if the output is up to date, 1 if it is stale, and 2 on failure.`,
		Example: "  go tool reconciler-gen check --config api/codegen.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			changes, err := plan(cmd.Context(), *configFile, cmd.ErrOrStderr())
			if err != nil || len(changes) == 0 {
				return err
			}
			for _, change := range changes {
				if _, err := cmd.OutOrStdout().Write(unifiedDiff(change)); err != nil {
					return err
				}
			}
			return errStale
		},
	}
}

func unifiedDiff(c disk.Change) []byte {
	label := func(side string, content []byte) string {
		if content == nil {
			return "/dev/null"
		}
		return side + "/" + filepath.ToSlash(disk.Display(c.Path))
	}
	return diff.Diff(label("a", c.Old), c.Old, label("b", c.New), c.New)
}

// version returns the version of this module, also when another module's program calls Run.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == modulePath && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
