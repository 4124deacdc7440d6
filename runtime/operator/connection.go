package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// A connection holds the flags that say which cluster to work on, and where in it.
type connection struct {
	kubeconfig, context string
	// namespaces is empty for all.
	namespaces []string
}

func (c *connection) addFlags(cmd *cobra.Command) {
	c.addClusterFlags(cmd)
	cmd.Flags().StringSliceVarP(&c.namespaces, "namespace", "n", nil,
		"the only `namespaces` to work in, with commas between (default: all)")
}

// addClusterFlags is for a command that works in all namespaces.
func (c *connection) addClusterFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.kubeconfig, "kubeconfig", "",
		"the kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or the pod's service account)")
	flags.StringVar(&c.context, "context", "", "the `name` of a context in the kubeconfig (default: the current one)")
}

// load returns how to reach the cluster, and the namespace of the pod or of the kubeconfig's context.
func (c *connection) load(cmd *cobra.Command) (config *rest.Config, ownNamespace string, err error) {
	// An unset variable in a script or a manifest must not widen the operator to all namespaces.
	if cmd.Flags().Changed("namespace") && len(c.namespaces) == 0 {
		return nil, "", errors.New("--namespace is empty: leave it out for all namespaces")
	}
	for _, namespace := range c.namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, "", fmt.Errorf("--namespace: %q is not the name of a namespace", namespace)
		}
	}
	c.namespaces = slices.Compact(slices.Sorted(slices.Values(c.namespaces)))

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = c.kubeconfig, nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.context}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("there is no cluster to connect to: " +
			"set --kubeconfig or $KUBECONFIG, or run in a pod")
	}
	if err == nil {
		ownNamespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1 // The server's priority and fairness sets the pace.
	return config, ownNamespace, nil
}
