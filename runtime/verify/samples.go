package verify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
)

// A document is an object in a file.
type document struct {
	file string
	*unstructured.Unstructured
}

// A sample is an owner from a file, and all that is derived from it.
type sample struct {
	// inputs are all the objects of the files. Those in the sample's namespace have none.
	inputs []client.Object
	// base is the owner as it is written.
	base *variant
	// fields are those that were varied.
	fields []variedField
	// variants has the valid owners that differ from base and from each other.
	variants []*variant
}

// all returns the base, and then the variants, the deepest field first. The first that shows a bug is blamed for it.
func (s *sample) all() []*variant {
	all := append(slices.Clone(s.variants), s.base)
	slices.Reverse(all)
	return all
}

func readFiles(files []string) ([]document, error) {
	var documents []document
	for _, name := range files {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		objects, err := apply.Decode(bytes.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, obj := range objects {
			documents = append(documents, document{name, obj.(*unstructured.Unstructured)})
		}
	}
	return documents, nil
}

// samplesOf returns an error for each owner among documents that is invalid, or cannot be rendered.
func (v *verifier) samplesOf(documents []document) ([]*sample, error) {
	var samples []*sample
	var errs []error
	for _, d := range documents {
		if !v.controller.For.Matches(d.Unstructured) {
			continue
		}
		s, err := v.sampleOf(d.DeepCopy(), documents)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %s %s: %w", d.file, d.GetKind(), d.GetName(), err))
		}
		samples = append(samples, s)
	}
	return samples, errors.Join(errs...)
}

func (v *verifier) sampleOf(owner *unstructured.Unstructured, documents []document) (*sample, error) {
	s := &sample{}
	for _, d := range documents {
		input := d.DeepCopy()
		if input.GetNamespace() == cmp.Or(owner.GetNamespace(), offlineNamespace) {
			input.SetNamespace("")
		}
		if !isDefinition(input) {
			s.inputs = append(s.inputs, input)
		}
	}
	owner.SetNamespace("")

	written, err := v.inControllersVersion(owner)
	if err != nil {
		return nil, err
	}
	s.base, err = v.variantOf(s, written)
	switch {
	case err != nil:
		return nil, err
	case inputs.IsMissing(s.base.err):
		return nil, fmt.Errorf("%w: add it to Options.Samples", s.base.err)
	case s.base.panicked() == nil && !s.base.polled:
		return s, s.base.err
	}
	return s, nil
}

// inControllersVersion also refuses a field that the owner's Go type lacks.
func (v *verifier) inControllersVersion(owner *unstructured.Unstructured) (map[string]any, error) {
	written, err := v.controller.VersionOf(owner)
	if err != nil {
		return nil, err
	}
	if err := convert.Strictly(owner.Object, written.New()); err != nil || written == v.controller.For {
		return owner.Object, err
	}
	return v.convert(owner.Object, written, v.controller.For)
}
