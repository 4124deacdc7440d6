package manifests

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
	"github.com/reconcilergen/reconciler-gen/templates"
)

// Source is what a module's Go files say about its installation.
type Source struct {
	// Validators holds the position of each method Validate<Kind> of a renderer, by the kind.
	Validators map[string]token.Position
	// RendersCharts is true if a file imports the runtime's package chart.
	RendersCharts bool
	Warnings      source.Faults

	rules    []Rule
	webhooks []markedWebhook
	faults   source.Faults
}

const (
	validatorPrefix = "Validate"
	chartImport     = `reconciler-gen/runtime/chart"`
)

// Scan reads the files that are part of a build for Linux with the given tags. A marker counts wherever it stands.
func Scan(files iter.Seq[string], tags []string) (Source, error) {
	linux := build.Context{
		GOOS:        "linux",
		GOARCH:      "amd64",
		Compiler:    "gc",
		CgoEnabled:  true,
		BuildTags:   tags,
		ReleaseTags: build.Default.ReleaseTags,
	}
	s := Source{Validators: map[string]token.Position{}}
	for file := range files {
		dir, name := filepath.Split(file)
		isSource := strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
		if !isSource || strings.HasPrefix(name, templates.FilePrefix) {
			continue
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return Source{}, err
		}
		holds := func(text string) bool { return bytes.Contains(content, []byte(text)) }
		hasMarker, hasValidator, hasChart := holds("+kube"), holds(") "+validatorPrefix), holds(chartImport)
		if !hasMarker && !hasValidator && !hasChart {
			continue
		}
		if built, err := linux.MatchFile(dir, name); !built && err == nil {
			continue
		}
		s.RendersCharts = s.RendersCharts || hasChart
		if hasValidator {
			s.addValidators(file, content)
		}
		for at, marker := range scanMarkers(file, content) {
			s.addRule(at, marker)
			s.addWebhook(at, marker)
		}
	}
	return s, s.faults.Err()
}

// scanMarkers needs no parser, so a file that is being edited still gives its rights.
func scanMarkers(name string, content []byte) iter.Seq2[token.Position, string] {
	return func(yield func(token.Position, string) bool) {
		file := token.NewFileSet().AddFile(name, -1, len(content))
		var s scanner.Scanner
		s.Init(file, content, nil, scanner.ScanComments)
		for pos, kind, text := s.Scan(); kind != token.EOF; pos, kind, text = s.Scan() {
			marker := markerIn(text)
			if kind != token.COMMENT || marker == "" {
				continue
			}
			if !yield(file.PositionFor(pos, false), marker) {
				return
			}
		}
	}
}

func (s *Source) addRule(at token.Position, marker string) {
	rule, doubt, err := parseRule(marker)
	switch {
	case err != nil:
		s.faults.Addf(at, "%v", err)
	case rule != nil:
		s.rules = append(s.rules, *rule)
	}
	if doubt != "" {
		s.Warnings.Addf(at, "warning: %s", doubt)
	}
}

// addValidators tells a renderer's Validate<Kind> from other methods of that name by its parameter <Kind>Reader.
func (s *Source) addValidators(name string, content []byte) {
	fset := token.NewFileSet()
	// A file that is being edited still gives the declarations that can be parsed.
	file, _ := parser.ParseFile(fset, name, content, parser.SkipObjectResolution|parser.AllErrors)
	for _, decl := range file.Decls {
		method, ok := decl.(*ast.FuncDecl)
		if !ok || method.Recv == nil {
			continue
		}
		kind, ok := strings.CutPrefix(method.Name.Name, validatorPrefix)
		isReader := func(param *ast.Field) bool {
			return strings.HasSuffix(types.ExprString(param.Type), kind+"Reader")
		}
		if ok && slices.ContainsFunc(method.Type.Params.List, isReader) {
			s.Validators[kind] = fset.Position(method.Name.Pos())
		}
	}
}
