package load

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	genclient "k8s.io/code-generator/cmd/client-gen/generators/util"

	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

// kindName matches the exported Go names that Kubernetes accepts for a kind.
var kindName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// Kind is a type that embeds TypeMeta and ObjectMeta, and has a List type.
type Kind struct {
	Name string
	// Watchable is false if +genclient markers rule out list or watch.
	Watchable bool
}

// Kinds returns the package's kinds, sorted by name.
func (p *Package) Kinds(ctx context.Context) ([]Kind, error) {
	idx, err := p.declarations()
	if err != nil {
		return nil, err
	}
	if p.kinds != nil {
		return p.kinds, nil
	}
	kinds := []Kind{}
	for _, name := range slices.Sorted(maps.Keys(idx.types)) {
		if _, hasList := idx.types[name+"List"]; !hasList || !kindName.MatchString(name) {
			continue
		}
		lack, err := p.lack(ctx, name)
		if err != nil {
			return nil, err
		}
		if lack == "" {
			kinds = append(kinds, Kind{Name: name, Watchable: watchable(idx.types[name].comments())})
		}
	}
	p.kinds = kinds
	return kinds, nil
}

// Kind returns the kind that is called name, in any case if that leaves no doubt.
// Otherwise, the error says what is wrong with the type or what was probably meant.
func (p *Package) Kind(ctx context.Context, name string) (string, error) {
	idx, err := p.declarations()
	if err != nil {
		return "", err
	}
	var matches []string
	for declared := range idx.types {
		if strings.EqualFold(declared, name) && kindName.MatchString(declared) {
			matches = append(matches, declared)
		}
	}
	switch {
	case slices.Contains(matches, name):
	case len(matches) == 1:
		name = matches[0]
	default:
		return "", p.unknownKind(ctx, name)
	}
	lack, err := p.lack(ctx, name)
	if err == nil && lack != "" {
		err = fmt.Errorf("%s in %s cannot be reconciled: %s", name, p.Path, lack)
	}
	return name, err
}

func (p *Package) unknownKind(ctx context.Context, name string) error {
	kinds, err := p.Kinds(ctx)
	if err != nil {
		return err
	}
	if len(kinds) == 0 {
		return fmt.Errorf("no kind %q in %s, which has no kinds at all", name, p.Path)
	}
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.Name
	}
	return fmt.Errorf("no kind %q in %s; %s", name, p.Path, suggest.Hint(name, names))
}

// lack says what keeps the declared type from being a kind, if anything.
func (p *Package) lack(ctx context.Context, name string) (string, error) {
	for _, need := range []struct{ typeName, meta, lack string }{
		{name, "ObjectMeta", "it does not embed metav1.ObjectMeta"},
		{name, "TypeMeta", "it does not embed metav1.TypeMeta"},
		{name + "List", "ListMeta", "watching it needs a type " + name + "List that embeds metav1.ListMeta"},
	} {
		s := search{meta: need.meta, visited: map[typeName]bool{}}
		found, err := s.inType(ctx, typeName{p, need.typeName})
		if !found {
			return need.lack, err
		}
	}
	return "", nil
}

func watchable(comments []string) bool {
	tags, err := genclient.ParseClientGenTags(comments)
	if err != nil {
		// Markers that client-gen would reject are common, and say nothing about watching.
		return true
	}
	return !tags.NoVerbs && tags.HasVerb("list") && tags.HasVerb("watch")
}

// DeepcopyFiles returns the files that declare a DeepCopyObject method.
func (p *Package) DeepcopyFiles() ([]string, error) {
	idx, err := p.declarations()
	if err != nil {
		return nil, err
	}
	return idx.deepcopyFiles, nil
}
