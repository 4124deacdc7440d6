package generator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/scaffold"
)

func newNewCommand(configFile *string) *cobra.Command {
	var gvk schema.GroupVersionKind
	var chart, values string
	cmd := &cobra.Command{
		Use:   "new KIND --group GROUP",
		Short: "Write a kind, its renderer and their tests, and generate the rest",
		Long: `Write the types of a kind, a renderer for it, tests and a sample, add the kind to
codegen.yaml, and generate. In a module that has no program yet, also write main.go,
a Dockerfile and the manifests that install the operator. No file is ever overwritten.

With --chart, the kind's spec holds the values of a Helm chart, and its renderer renders
that. The chart is copied into the module, and what it renders decides the role.

For a kind that exists, --version adds a version: a copy of the kind's types, their
conversion, and its test. That needs no --group.`,
		Example: `  go mod init example.com/web
  go get -tool ` + toolPath + `
  go tool reconciler-gen new Website --group web.example.com`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`new takes one kind, as in "new Website --group web.example.com"`)
			}
			gvk.Kind = args[0]
			if gvk.Group == "" && cmd.Flags().Changed("version") {
				workspace, err := readWorkspace(cmd.Context(), *configFile)
				if err != nil {
					return err
				}
				gvk.Group = workspace.GroupOf(gvk.Kind)
			}
			return scaffold.CheckKind(gvk)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			starter, err := chooseStarter(cmd, *configFile, chart, values)
			if err != nil {
				return err
			}
			return addKind(cmd.Context(), *configFile, gvk, starter, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&gvk.Group, "group", "", "the API `group`, such as web.example.com (required for a new kind)")
	cmd.Flags().StringVar(&gvk.Version, "version", "v1", "the API `version`")
	cmd.Flags().StringVar(&chart, "chart", "", "the `path` of a Helm chart to render: a folder or a .tgz")
	cmd.Flags().StringVar(&values, "values", "",
		"a `file` of values for the chart, which switch on all that the operator should allow")
	return cmd
}

func chooseStarter(cmd *cobra.Command, configFile, chart, values string) (scaffold.Starter, error) {
	switch {
	case chart != "":
		return scaffold.FromChart(cmd.Context(), filepath.Dir(configFile), chart, values)
	case cmd.Flags().Changed("chart") || values != "":
		return scaffold.Starter{}, errors.New("--chart needs the path of a chart, and --values needs --chart")
	}
	return scaffold.Workload, nil
}

// addKind scaffolds a kind, or a version of a kind, and generates. If generating fails, it takes the scaffold back.
func addKind(
	ctx context.Context, configFile string, gvk schema.GroupVersionKind, starter scaffold.Starter,
	out, warnings io.Writer,
) error {
	workspace, err := readWorkspace(ctx, configFile)
	if err != nil {
		return err
	}
	module, err := gomod.Find(workspace.Config.Dir())
	if err != nil {
		return err
	}
	addition, err := scaffold.Add(ctx, workspace, gvk, starter)
	if err != nil {
		return err
	}
	if err := disk.Apply(addition.Changes); err != nil {
		return err
	}
	if err := generate(ctx, configFile, warnings); err != nil {
		if !module.HasTool(toolPath) {
			err = fmt.Errorf("%w\nif a module is missing, run: go get -tool %s", err, toolPath)
		}
		return errors.Join(err, disk.Revert(addition.Changes))
	}
	for _, warning := range addition.Warnings {
		fmt.Fprintln(warnings, "warning:", warning)
	}
	_, err = fmt.Fprint(out, describe(addition, workspace.Config, module))
	return err
}

func readWorkspace(ctx context.Context, configFile string) (scaffold.Workspace, error) {
	if !disk.Exists(configFile) {
		cfg, err := config.Default(configFile)
		return scaffold.Workspace{Config: cfg}, err
	}
	cfg, report, err := config.Read(configFile)
	if err != nil {
		return scaffold.Workspace{}, err
	}
	entries, _, err := resolve(ctx, cfg, report)
	workspace := scaffold.Workspace{Config: cfg, Types: typesOf(ctx, entries, cfg.Untyped)}
	for _, e := range entries {
		workspace.Entries = append(workspace.Entries, scaffold.Entry{
			Resource: e.Resource, Package: e.pkg, Stem: e.code.Name,
		})
	}
	return workspace, errors.Join(report.Err(), err)
}

// describe says what was written, and which commands come next.
func describe(addition scaffold.Addition, cfg *config.Config, module gomod.Module) string {
	var text strings.Builder
	if addition.ChartFolder != "" {
		fmt.Fprintln(&text, "Copied the chart to", disk.Display(addition.ChartFolder))
	}
	for _, change := range addition.Changes {
		inChart := addition.ChartFolder + string(filepath.Separator)
		if addition.ChartFolder != "" && strings.HasPrefix(change.Path, inChart) {
			continue
		}
		verb := "Wrote"
		if change.Old != nil {
			verb = "Added to"
		}
		fmt.Fprintln(&text, verb, disk.Display(change.Path))
	}
	if len(addition.Left) > 0 {
		fmt.Fprintf(&text, "\n%s\n", strings.Join(addition.Left, "\n"))
	}

	text.WriteString("\nNext:\n\n")
	if !module.HasTool(toolPath) {
		fmt.Fprintf(&text, "  go get -tool %s\n", toolPath)
	}
	text.WriteString("  go mod tidy\n  go test ./...\n")
	if addition.Image != "" {
		program := disk.Display(cfg.Dir())
		if program != "." && filepath.IsLocal(program) {
			program = "./" + program
		}
		fmt.Fprintf(&text, "  go run %s render %s\n", shellWord(program), shellWord(disk.Display(addition.Sample)))
		text.WriteString("\nTo deploy it, build the image, load or push it where your cluster finds it, and apply:\n\n")
		fmt.Fprintf(&text, "  docker build -t %s -f %s %s\n",
			addition.Image, shellWord(disk.Display(cfg.Abs("Dockerfile"))), shellWord(disk.Display(module.Dir)))
		// Client-side apply refuses a large CRD, and drops the null that switches off a default of a chart.
		fmt.Fprintf(&text, "  kubectl apply --server-side -k %s\n",
			shellWord(disk.Display(cfg.Abs(cfg.Manifests.Value))))
		fmt.Fprintf(&text, "  kubectl apply --server-side -f %s\n", shellWord(disk.Display(addition.Sample)))
	}
	return text.String()
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(path string) string {
	path = filepath.ToSlash(path)
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
