package operator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/internal/report"
)

func (p *program) renderCommand() *cobra.Command {
	var namespace string
	cmd := &cobra.Command{
		Use:   "render FILE...",
		Short: "Print the dependents of the owners in the files, with no cluster",
		Long: "Print the dependents of the owners in the files, with no cluster. The renderers read\n" +
			"from the same files. The file - is standard input. The values of Secrets are hidden.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			p.startLogging(cmd)
			documents, err := readFiles(cmd.InOrStdin(), files)
			if err != nil {
				return err
			}
			text, err := p.render(cmd.Context(), documents, namespace)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "default", "the `namespace` of documents that have none; make it empty for cluster-scoped owners")
	return cmd
}

// A document is an object in a file.
type document struct {
	file   string
	object client.Object
}

func readFiles(stdin io.Reader, files []string) ([]document, error) {
	var documents []document
	for _, file := range files {
		objects, err := decodeFile(stdin, file)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
		for _, obj := range objects {
			documents = append(documents, document{file, obj})
		}
	}
	return documents, nil
}

func decodeFile(stdin io.Reader, name string) ([]client.Object, error) {
	if name == "-" {
		return apply.Decode(stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, errors.Unwrap(err) // The caller names the file.
	}
	defer file.Close()
	return apply.Decode(file)
}

// render returns YAML for every owner among documents, or an error for each that failed.
func (p *program) render(ctx context.Context, documents []document, namespace string) ([]byte, error) {
	inputs := inMemory{defaultNamespace: namespace}
	for _, d := range documents {
		inputs.objects = append(inputs.objects, d.object)
	}
	var text bytes.Buffer
	var errs []error
	for _, d := range documents {
		i := slices.IndexFunc(p.controllers, func(c Controller) bool { return c.core().For.matches(d.object) })
		if i < 0 {
			continue
		}
		c := p.controllers[i].core()
		key := client.ObjectKeyFromObject(d.object)
		if key.Namespace == "" {
			key.Namespace = namespace
		}
		fmt.Fprintf(&text, "# %s\n", idOf(c.For.gvk, key))
		if err := c.renderDocument(ctx, &text, d.object, ownerInputs{inputs, key.Namespace, p.scheme}); err != nil {
			errs = append(errs, fmt.Errorf("%s: %s: %w", d.file, idOf(c.For.gvk, key), err))
		}
	}
	if text.Len() == 0 {
		return nil, fmt.Errorf("the files hold no object of the kinds %s", p.kinds())
	}
	return text.Bytes(), errors.Join(errs...)
}

func (p *program) kinds() []string {
	var kinds []string
	for _, c := range p.controllers {
		kinds = append(kinds, c.core().For.gvk.GroupKind().String())
	}
	return kinds
}

func (c *core) renderDocument(ctx context.Context, w io.Writer, decoded client.Object, inputs ownerInputs) error {
	if version := decoded.GetObjectKind().GroupVersionKind().GroupVersion(); version != c.For.gvk.GroupVersion() {
		return fmt.Errorf("its apiVersion is %s, and only a cluster can convert that to %s", version, c.For.gvk.GroupVersion())
	}
	owner := c.For.newObject()
	if unknownFields, err := decodeInto(owner, decoded); err != nil || len(unknownFields) > 0 {
		return errors.Join(append(unknownFields, err)...)
	}
	owner.SetNamespace(inputs.namespace)

	objects, err := c.render(ctx, owner, inputs)
	if isInputMissing(err) {
		return fmt.Errorf("%w: add it to the files", err)
	}
	if err != nil && !isNoDependents(err) {
		return err
	}
	for _, obj := range objects {
		kind, _ := find(c.Owns, obj)
		if err := report.Manifest(w, obj, kind.gvk); err != nil {
			return fmt.Errorf("printing %s: %w", idOf(kind.gvk, client.ObjectKeyFromObject(obj)), err)
		}
	}
	return nil
}
