// Package gomod relates folders to import paths.
package gomod

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// Module is a Go module on disk.
type Module struct {
	Path string
	Dir  string

	tools []*modfile.Tool
}

// HasTool reports whether go.mod lists the package as a tool.
func (m Module) HasTool(importPath string) bool {
	return slices.ContainsFunc(m.tools, func(t *modfile.Tool) bool { return t.Path == importPath })
}

// IsRoot reports whether dir holds a go.mod.
func IsRoot(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, "go.mod"))
	return err == nil && !info.IsDir()
}

// Find returns the module around the absolute path dir, which need not exist.
func Find(dir string) (Module, error) {
	root := dir
	for !IsRoot(root) {
		parent := filepath.Dir(root)
		if parent == root {
			return Module{}, fmt.Errorf("no go.mod in %s or above it; run \"go mod init <module path>\" first", dir)
		}
		root = parent
	}
	file := filepath.Join(root, "go.mod")
	content, err := os.ReadFile(file)
	if err != nil {
		return Module{}, err
	}
	parsed, err := modfile.Parse(file, content, nil)
	if err != nil {
		// The go command is the judge of go.mod, and may know directives that this parser does not.
		parsed, err = modfile.ParseLax(file, content, nil)
	}
	if err != nil {
		return Module{}, err
	}
	if parsed.Module == nil {
		return Module{}, fmt.Errorf("%s has no module line", file)
	}
	return Module{Path: parsed.Module.Mod.Path, Dir: root, tools: parsed.Tool}, nil
}

// ImportPath returns the path by which a package in dir is imported.
func ImportPath(dir string) (string, error) {
	m, err := Find(dir)
	if err != nil {
		return "", err
	}
	below, err := filepath.Rel(m.Dir, dir)
	if err != nil {
		return "", err
	}
	importPath := path.Join(m.Path, filepath.ToSlash(below))
	return importPath, module.CheckImportPath(importPath)
}

// InternalTo returns the path outside which an internal package cannot be imported.
func InternalTo(importPath string) (parent string, ok bool) {
	i := strings.LastIndex(importPath+"/", "/internal/")
	return importPath[:max(i, 0)], i >= 0
}
