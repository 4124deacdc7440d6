// Package scaffold drafts the files that are written once and then belong to the user:
// a first config, and a new kind with its controller.
package scaffold

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
)

const schemaComment = "# yaml-language-server: $schema=" +
	"https://raw.githubusercontent.com/reconcilergen/reconciler-gen/main/docs/codegen.schema.json\n"

// Draft is a first config, and a Go file that makes "go generate" run it.
type Draft struct {
	Config []byte
	// DirectiveFile is the absolute path for Directive.
	DirectiveFile string
	Directive     []byte
	// Skipped holds a fault for each package that could not be searched for kinds.
	Skipped []error
}

type document struct {
	Header    string     `yaml:"header,omitempty"`
	Resources []resource `yaml:"resources"`
}

// A resource is an entry of resources. It has a Package, or a Kind and its Plural.
type resource struct {
	Kind     string   `yaml:"kind,omitempty"`
	Plural   string   `yaml:"plural,omitempty"`
	Package  string   `yaml:"package,omitempty"`
	Kinds    []string `yaml:"kinds,flow,omitempty"`
	Name     string   `yaml:"name,omitempty"`
	Deepcopy bool     `yaml:"deepcopy,omitempty"`
	CRDs     bool     `yaml:"crds,omitempty"`
}

// New drafts the config at the absolute path configFile, in module.
func New(ctx context.Context, module gomod.Module, configFile string) (*Draft, error) {
	loader := load.New(module.Dir)
	own, err := loader.Match(ctx, "./...")
	if err != nil {
		return nil, err
	}
	s := survey{dir: filepath.Dir(configFile), names: names{}, listed: map[string]bool{}}
	s.addOwn(ctx, own)
	if err := s.addHelpers(ctx, own); err != nil {
		return nil, err
	}
	if err := s.addProject(ctx, loader, module, own); err != nil {
		return nil, err
	}
	if len(s.Resources) == 0 {
		s.Resources = []resource{{Package: "k8s.io/api/core/v1", Kinds: []string{"ConfigMap"}}}
	}

	text, err := encodeYAML(s.document)
	draft := &Draft{Config: append([]byte(schemaComment), text...), Skipped: s.skipped}
	draft.DirectiveFile, draft.Directive = directive(configFile, own)
	return draft, err
}

// directive returns a Go file for the default output folder, joining the package that is there.
func directive(configFile string, own []*load.Package) (file string, content []byte) {
	output := filepath.Join(filepath.Dir(configFile), config.DefaultOutput)
	clause := fmt.Sprintf("// Package %[1]s holds the output of reconciler-gen, in the folders below.\npackage %[1]s",
		config.DefaultOutput)
	for _, pkg := range own {
		if pkg.Dir == output && pkg.Name != "" {
			clause = "package " + pkg.Name
		}
	}
	argument := strings.ReplaceAll("../"+filepath.Base(configFile), "$", "${DOLLAR}")
	if quoted := strconv.Quote(argument); strings.ContainsAny(quoted, ` \`) {
		argument = quoted
	}
	content = fmt.Appendf(nil, "%s\n\n//go:generate go tool reconciler-gen --config %s\n", clause, argument)
	return filepath.Join(output, "generate.go"), content
}
