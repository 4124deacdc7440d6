package operator

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/migration"
)

func (p *program) migrateCommand() *cobra.Command {
	var to connection
	cmd := &cobra.Command{
		Use:   "migrate [KIND...]",
		Short: "Rewrite the stored owners, so that an old version of their API can be removed",
		Long: "Rewrite the owners of all namespaces in the storage version of their CRD, " +
			"and remove the other versions\n" +
			"from the CRD's status.storedVersions. The operator must be running, since it converts them.\n" +
			"The default is every kind that the operator converts.",
		RunE: func(cmd *cobra.Command, kinds []string) error {
			p.startLogging(cmd)
			chosen, err := p.toMigrate(kinds)
			if err != nil {
				return err
			}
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
			for _, c := range chosen {
				if err := p.migrate(cmd, server, c); err != nil {
					return c.wrap(err)
				}
			}
			return nil
		},
	}
	to.addClusterFlags(cmd)
	return cmd
}

// toMigrate returns the controllers of the named kinds. With no name, it leaves out each kind that the
// operator does not convert, since that may be another project's.
func (p *program) toMigrate(kinds []string) (chosen []*core, _ error) {
	for _, kind := range kinds {
		isForIt := func(c Controller) bool { return strings.EqualFold(c.core().For.GVK.Kind, kind) }
		i := slices.IndexFunc(p.controllers, isForIt)
		if i < 0 {
			return nil, fmt.Errorf("%q is none of the kinds %s", kind, p.kinds())
		}
		chosen = append(chosen, p.controllers[i].core())
	}
	for _, controller := range p.controllers {
		if len(kinds) == 0 && len(controller.core().Versions) > 0 {
			chosen = append(chosen, controller.core())
		}
	}
	if chosen == nil {
		return nil, errors.New("the operator converts no kind: name the kind to migrate")
	}
	return chosen, nil
}

func (p *program) migrate(cmd *cobra.Command, server client.Client, c *core) error {
	kind := c.For.GVK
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
