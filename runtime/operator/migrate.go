package operator

import (
	"fmt"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/migration"
)

func (p *program) migrateCommand() *cobra.Command {
	var to connection
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Rewrite the stored owners, so that an old version of their API can be removed",
		Long: "Rewrite the owners of all namespaces in the storage version of their CRD, " +
			"and remove the other versions\n" +
			"from the CRD's status.storedVersions. The operator must be running, since it converts them.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p.startLogging(cmd)
			config, _, err := to.load(cmd)
			if err != nil {
				return err
			}
			scheme := runtime.NewScheme()
			if err := apiextensionsv1.AddToScheme(scheme); err != nil {
				return err
			}
			server, err := client.New(config, client.Options{Scheme: scheme})
			if err != nil {
				return fmt.Errorf("connecting to %s: %w", config.Host, err)
			}
			for _, controller := range p.controllers {
				if err := p.migrate(cmd, server, controller.core()); err != nil {
					return controller.core().wrap(err)
				}
			}
			return nil
		},
	}
	to.addClusterFlags(cmd)
	return cmd
}

func (p *program) migrate(cmd *cobra.Command, server client.Client, c *core) error {
	kind := c.For.GVK
	if clientgoscheme.Scheme.Recognizes(kind) { // Kubernetes migrates its own kinds.
		return nil
	}
	progress := newProgress(p.terminalOf(cmd), kind.Kind, "rewrote")
	result, err := migration.Migration{Client: server, Kind: kind, Advance: progress.advance}.Run(cmd.Context())
	progress.clear()
	if err != nil {
		return err
	}
	const summary = "%s: %d rewritten, and only %s is stored\n"
	_, err = fmt.Fprintf(cmd.OutOrStdout(), summary, kind.Kind, result.Objects, result.Version)
	return err
}
