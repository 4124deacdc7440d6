package load

import (
	"context"
	"fmt"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	genclient "k8s.io/code-generator/cmd/client-gen/generators/util"

	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

var kindName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// IsKindName reports whether both Go and Kubernetes accept name for a kind.
func IsKindName(name string) bool { return kindName.MatchString(name) }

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

// Declares reports whether the package has a type of that name.
func (p *Package) Declares(name string) (bool, error) {
	idx, err := p.declarations()
	return err == nil && idx.types[name].spec != nil, err
}

// HasStatus reports whether one of the package's kinds has a field called Status.
func (p *Package) HasStatus(ctx context.Context, kind string) (bool, error) {
	return search{field: "Status", visited: map[typeName]bool{}}.inType(ctx, typeName{p, kind})
}

// Markers returns the markers of one of the package's [Package.Kinds], as controller-gen finds
// them: in its doc comment, and in the closest other comment above.
func (p *Package) Markers(kind string) []string {
	decl := p.index.types[kind]
	groups := commentsIn(decl.file, decl.previous, decl.begin)
	closest := 1
	lineOf := func(pos token.Pos) int { return p.loader.fset.Position(pos).Line }
	if n := len(groups); n > 0 && lineOf(groups[n-1].End())+1 == lineOf(decl.begin) {
		closest++
	}
	var markers []string
	for _, line := range lines(groups[max(0, len(groups)-closest):]) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "+") {
			markers = append(markers, line)
		}
	}
	return markers
}

// OthersWriteDeepcopy reports whether another generator provides the package's deepcopy methods.
func (p *Package) OthersWriteDeepcopy() (bool, error) {
	idx, err := p.declarations()
	if err != nil {
		return false, err
	}
	files := append([]string{filepath.Join(p.Dir, DeepcopyFile)}, idx.deepcopyFiles...)
	return slices.ContainsFunc(files, disk.GeneratedByOthers), nil
}
