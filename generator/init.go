package generator

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/scaffold"
)

const toolPath = modulePath + "/generator/cmd/reconciler-gen"

func newInitCommand(configFile *string) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a starting codegen.yaml and go:generate file",
		Long: `Write a codegen.yaml that lists the module's own API packages, and the other kinds
that kubebuilder's PROJECT file has controllers for. With neither, it starts from
ConfigMap. Also write generated/generate.go, so that "go generate ./..." runs it.
No file is ever overwritten.`,
		Example: "  go get -tool " + toolPath + `
  go tool reconciler-gen init
  go generate ./...
  go mod tidy`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return initialize(cmd.Context(), *configFile, cmd.OutOrStdout())
		},
	}
}

func initialize(ctx context.Context, configFile string, out io.Writer) error {
	if disk.Exists(configFile) {
		return fmt.Errorf("%s already exists and was left as it is; edit it, or delete it to start again", configFile)
	}
	cfg, err := config.Default(configFile)
	if err != nil {
		return err
	}
	module, err := gomod.Find(cfg.Dir())
	if err != nil {
		return err
	}
	draft, err := scaffold.New(ctx, module, cfg.File)
	if err != nil {
		return err
	}

	var summary strings.Builder
	for _, fault := range draft.Skipped {
		fmt.Fprintf(&summary, "Skipped %v\n", fault)
	}
	changes := []disk.Change{{Path: cfg.File, New: draft.Config}}
	if disk.Exists(draft.DirectiveFile) {
		fmt.Fprintf(&summary, "Kept %s; see that a go:generate line runs reconciler-gen.\n",
			disk.Display(draft.DirectiveFile))
	} else {
		changes = append(changes, disk.Change{Path: draft.DirectiveFile, New: draft.Directive})
	}
	if err := disk.Apply(changes); err != nil {
		return err
	}
	for _, change := range changes {
		fmt.Fprintf(&summary, "Wrote %s\n", disk.Display(change.Path))
	}

	fmt.Fprintf(&summary, "\nList the kinds that you reconcile in %s, then run:\n\n", configFile)
	if !module.HasTool(toolPath) {
		fmt.Fprintf(&summary, "  go get -tool %s\n", toolPath)
	}
	_, err = fmt.Fprint(out, summary.String(), "  go generate ./...\n  go mod tidy\n")
	return err
}
