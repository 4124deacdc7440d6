package manifests

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gobuffalo/flect"
	"golang.org/x/tools/go/packages"
	crdmarkers "sigs.k8s.io/controller-tools/pkg/crd/markers"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/markers"

	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

var crdMarkers = sync.OnceValue(func() *markers.Registry {
	registry := &markers.Registry{}
	if err := crdmarkers.Register(registry); err != nil {
		panic(err) // The definitions are fixed.
	}
	return registry
})

// Traits are what the markers of a kind say about its resource.
type Traits struct {
	// Plural is empty unless a marker sets it.
	Plural            string
	StatusSubresource bool
	ClusterScoped     bool
}

// TraitsOf reads the markers of a kind, both controller-gen's and client-gen's.
func TraitsOf(kindMarkers []string) (Traits, error) {
	var traits Traits
	for _, marker := range kindMarkers {
		if plural, ok := strings.CutPrefix(marker, "+resourceName="); ok && traits.Plural == "" {
			traits.Plural = plural
		}
		if marker == "+genclient:nonNamespaced" {
			traits.ClusterScoped = true
		}
		definition := crdMarkers().Lookup(marker, markers.DescribesType)
		if definition == nil {
			continue
		}
		switch value, err := definition.Parse(marker); value := value.(type) {
		case crdmarkers.SubresourceStatus:
			traits.StatusSubresource = true
		case crdmarkers.Resource:
			if err != nil {
				return traits, errors.New(explain(definition, err.Error()))
			}
			traits.Plural = cmp.Or(value.Path, traits.Plural)
			traits.ClusterScoped = traits.ClusterScoped || value.Scope == "Cluster"
		}
	}
	return traits, nil
}

// DefaultPlural returns the plural of a kind that has no marker for it, as controller-gen makes it.
func DefaultPlural(kind string) string { return strings.ToLower(flect.Pluralize(kind)) }

// markerIn returns the marker that a comment holds, such as "+optional", or "".
func markerIn(comment string) string {
	if text, ok := strings.CutPrefix(comment, "//"); ok && strings.HasPrefix(strings.TrimSpace(text), "+") {
		return strings.TrimSpace(text)
	}
	return ""
}

func lookup(marker string) *markers.Definition {
	targets := []markers.TargetType{markers.DescribesField, markers.DescribesType, markers.DescribesPackage}
	for _, target := range targets {
		if definition := crdMarkers().Lookup(marker, target); definition != nil {
			return definition
		}
	}
	return nil
}

var (
	unknownArgument = regexp.MustCompile(`unknown argument "(\w+)"`)
	innerPosition   = regexp.MustCompile(` \(at [^)]*\)`)
)

// explain rewords the complaint of controller-tools about a marker.
func explain(definition *markers.Definition, complaint string) string {
	if match := unknownArgument.FindStringSubmatch(complaint); match != nil {
		hint := suggest.Hint(match[1], slices.Sorted(maps.Keys(definition.Fields)))
		return fmt.Sprintf("+%s has no argument %q; %s", definition.Name, match[1], hint)
	}
	if strings.Contains(complaint, "expected equals") {
		return fmt.Sprintf("+%s: an argument has no value; "+
			"a comma ends an argument, so write a list as a;b, and quote text", definition.Name)
	}
	if strings.Contains(complaint, "extra arguments provided") {
		return fmt.Sprintf("+%s: a comma ends its value; put text that has one in quotes or backticks", definition.Name)
	}
	// What follows the first complaint is its echo.
	return fmt.Sprintf("+%s: %s", definition.Name, strings.TrimPrefix(innerPosition.Split(complaint, 2)[0], "["))
}

var errorPosition = regexp.MustCompile(`^(.+):(\d+):(\d+)$`)

// drainErrors takes the errors that controller-tools has recorded in the program's packages.
// Those that have no place have an invalid position.
func drainErrors(program *source.Program) source.Faults {
	var faults source.Faults
	for _, pkg := range program.Packages() {
		explained := map[token.Position]bool{}
		for _, err := range pkg.Errors {
			fault := source.Fault{Message: withRemedy(err.Msg)}
			if match := errorPosition.FindStringSubmatch(err.Pos); match != nil {
				fault.Filename = match[1]
				fault.Line, _ = strconv.Atoi(match[2])
				fault.Column, _ = strconv.Atoi(match[3])
			}
			if definition := markerAt(pkg, err.Pos); definition != nil {
				fault.Message = explain(definition, err.Msg)
			}
			if err.Kind != packages.TypeError && !explained[fault.Position] {
				faults, explained[fault.Position] = append(faults, fault), fault.IsValid()
			}
		}
		pkg.Errors = nil
	}
	return faults
}

// withRemedy rewords a complaint of controller-tools about a type.
func withRemedy(complaint string) string {
	switch {
	case strings.Contains(complaint, "unsupported AST kind *ast.Index"):
		return "controller-tools cannot make a schema of a generic type; spell the type out"
	case strings.HasSuffix(complaint, "has no storage version"):
		return complaint + "; mark the type of one version +kubebuilder:storageversion"
	case strings.HasSuffix(complaint, "does not serve any version"):
		return "no version of this kind is served; remove +kubebuilder:unservedversion from one"
	}
	return complaint
}

func markerAt(pkg *loader.Package, position string) *markers.Definition {
	for comment, marker := range markersOf(pkg) {
		if pkg.Fset.Position(comment.Pos()).String() == position {
			return lookup(marker)
		}
	}
	return nil
}

func markersOf(pkg *loader.Package) iter.Seq2[*ast.Comment, string] {
	return func(yield func(*ast.Comment, string) bool) {
		for _, file := range pkg.Syntax {
			for _, group := range file.Comments {
				for _, comment := range group.List {
					if marker := markerIn(comment.Text); marker != "" && !yield(comment, marker) {
						return
					}
				}
			}
		}
	}
}

// otherMarkers are read by deepcopy or for the installation.
var otherMarkers = []string{"kubebuilder:object:generate", "kubebuilder:object:root", rbacMarker, webhookMarker}

// misspeltMarkers finds the unknown markers that are close to a known one. controller-tools
// ignores them, since a comment may hold the markers of any tool.
func misspeltMarkers(pkg *loader.Package) source.Faults {
	known := slices.Clone(otherMarkers)
	for _, definition := range crdMarkers().AllDefinitions() {
		known = append(known, definition.Name)
	}
	slices.Sort(known)

	var warnings source.Faults
	for comment, marker := range markersOf(pkg) {
		if lookup(marker) != nil {
			continue
		}
		if meant, ok := meantMarker(marker, known); ok {
			warnings.Addf(pkg.Fset.Position(comment.Pos()),
				"warning: this marker is unknown and has no effect; did you mean +%s?", meant)
		}
	}
	return warnings
}

// meantMarker returns the known name that is a slip of the pen away from the marker's.
// A marker's name ends at its "=", or at the colon before, where its first argument begins.
func meantMarker(marker string, known []string) (string, bool) {
	name, _, hasValue := strings.Cut(marker[1:], "=")
	readings := []string{name}
	if i := strings.LastIndex(name, ":"); hasValue && i > 0 {
		readings = append(readings, name[:i])
	}
	if slices.ContainsFunc(readings, func(name string) bool { return slices.Contains(known, name) }) {
		return "", false
	}
	for _, name := range readings {
		if meant, ok := suggest.Typo(name, known); ok {
			return meant, true
		}
	}
	return "", false
}
