package operator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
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
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "default", "the `namespace` of documents that have none")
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
	memory := inputs.Memory{Namespace: namespace, Scheme: p.scheme}
	for _, d := range documents {
		memory.Objects = append(memory.Objects, d.object)
	}
	var text bytes.Buffer
	var errs []error
	for _, d := range documents {
		i := slices.IndexFunc(p.controllers, func(c Controller) bool { return c.core().For.Matches(d.object) })
		if i < 0 {
			continue
		}
		c := p.controllers[i].core()
		key := client.ObjectKeyFromObject(d.object)
		key.Namespace = cmp.Or(key.Namespace, namespace)
		if c.For.ClusterScoped() {
			key.Namespace = ""
		}
		fmt.Fprintf(&text, "# %s\n", idOf(c.For.GVK, key))
		scope := &pass.Scope{Inputs: inputs.InMemory(memory, key.Namespace)}
		if err := c.renderDocument(pass.With(ctx, scope), &text, d.object, key.Namespace); err != nil {
			errs = append(errs, fmt.Errorf("%s: %s: %w", d.file, idOf(c.For.GVK, key), err))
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
		kinds = append(kinds, c.core().For.GVK.GroupKind().String())
	}
	return kinds
}

// decodeOwner returns an owner from a file in the controller's version.
func (c *core) decodeOwner(document *unstructured.Unstructured) (client.Object, error) {
	written, err := c.VersionOf(document)
	if err != nil {
		return nil, err
	}
	owner := written.New()
	if err := convert.Strictly(document.Object, owner); err != nil {
		return nil, err
	}
	return c.Convert(owner, c.For)
}

func (c *core) renderDocument(ctx context.Context, w io.Writer, decoded client.Object, namespace string) error {
	owner, err := c.decodeOwner(decoded.(*unstructured.Unstructured))
	if err != nil {
		return err
	}
	owner.SetNamespace(namespace)

	objects, err := c.render(ctx, owner)
	if inputs.IsMissing(err) {
		return fmt.Errorf("%w: add it to the files", err)
	}
	if err != nil && !isNoDependents(err) {
		return err
	}
	for _, obj := range objects {
		kind, _ := find(c.Owns, obj)
		if err := report.Manifest(w, obj, kind.GVK); err != nil {
			return fmt.Errorf("printing %s: %w", idOf(kind.GVK, client.ObjectKeyFromObject(obj)), err)
		}
	}
	return nil
}
