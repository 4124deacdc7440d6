package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
)

func (p *program) planCommand() *cobra.Command {
	var to connection
	var output string
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print what this build would change in a cluster",
		Long: "Print what this build would change in a cluster, and whose pods would restart. It sends only\n" +
			"reads and dry runs. The exit code is 0 for no changes, 1 for changes and 2 for a failure.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "text" && output != "json" {
				return fmt.Errorf("--output is %q, and must be text or json", output)
			}
			logger := p.startLogging(cmd)
			config, _, err := to.load(cmd)
			if err != nil {
				return err
			}
			// The cluster is never started, so it has no watch and sends no Event.
			target, err := cluster.New(config, func(o *cluster.Options) { o.Scheme, o.Logger = p.scheme, logger })
			if err != nil {
				return fmt.Errorf("connecting to %s: %w", config.Host, err)
			}
			found, err := p.plan(cmd.Context(), target, to.namespaces, p.terminalOf(cmd))
			if err != nil {
				return err
			}
			if err := writeReport(cmd.OutOrStdout(), found, output); err != nil {
				return err
			}
			return verdict(found.Summary)
		},
	}
	to.addFlags(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "text", "the `format`: text or json")
	return cmd
}

func (p *program) plan(
	ctx context.Context, target cluster.Cluster, namespaces []string, terminal io.Writer,
) (report.Report, error) {
	planners := make([]*planner, len(p.controllers))
	for i, controller := range p.controllers {
		c := controller.core()
		c.namespaces = namespaces
		var err error
		if planners[i], err = newPlanner(c, c.clusterOr(target)); err != nil {
			return report.Report{}, c.wrap(err)
		}
	}
	var all []report.Owner
	plansOf, applierOf := map[*pass.RolloutGroup][]*apply.Plan{}, map[*pass.RolloutGroup]*apply.Applier{}
	for _, planner := range planners {
		progress := newProgress(terminal, planner.For.GVK.Kind, "planned")
		owners, err := planner.plan(ctx, progress)
		progress.clear()
		if err != nil {
			host := planner.clusterOr(target).GetConfig().Host
			return report.Report{}, fmt.Errorf("planning in the cluster at %s: %w", host, err)
		}
		all = append(all, owners...)
		group := planner.rolloutGroup
		plansOf[group], applierOf[group] = append(plansOf[group], report.Plans(owners)...), planner.applier
	}
	for group, plans := range plansOf {
		applierOf[group].Queue(plans)
	}
	return report.New(all), nil
}

func writeReport(w io.Writer, r report.Report, format string) error {
	if format == "text" {
		_, err := io.WriteString(w, r.String())
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

func verdict(s report.Summary) error {
	switch {
	case s.Failed > 0:
		return fmt.Errorf("the plan failed for %d of %d owners", s.Failed, s.Owners)
	case s.Changed > 0:
		return errChanges
	}
	return nil
}
