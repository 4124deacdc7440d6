// Package config reads and checks codegen.yaml. Every value keeps its position,
// so that later stages can point at it too.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// What holds unless the user says otherwise.
const (
	DefaultFile      = "codegen.yaml"
	DefaultOutput    = "generated"
	DefaultManifests = "config"
)

// Config is a codegen.yaml with its defaults filled in.
type Config struct {
	// File is absolute, and its folder is free of symbolic links.
	File string
	// Output is the folder of the generated packages, as written.
	Output Text
	// Header is empty, or Go comments followed by a blank line.
	Header  string
	Context bool
	// Operator is empty if no role is to be generated.
	Operator Text
	// Namespace is where the manifests expect the operator.
	Namespace string
	// Manifests is the folder of the CRDs and the role, as written.
	Manifests Text
	// Chart is the folder of the Helm chart, and Reference the file of the API's reference. Either may be empty.
	Chart, Reference Text
	Resources        []Resource
	Untyped          []UntypedKind
	Controllers      []Controller
}

// Resource is an entry of the resources list that names a Go package.
type Resource struct {
	// Package is an import path, or a folder if it begins with a dot.
	Package Text
	// Kinds is nil for every kind in the package.
	Kinds []Text
	// Name is empty for the default.
	Name       Text
	Deepcopy   bool
	CRDs       bool
	CRDOptions CRDOptions
}

// Controller is an entry of the controllers list. Each of its kinds is written
// Kind, Kind.group or Kind.version.group.
type Controller struct {
	For         Text
	Owns, Reads []Text
	// StatusPatches are the entries of the key patches that end in /status, without that.
	Patches, StatusPatches, Deletes []Text
	Admission                       bool
}

// Text is a string and where it was written.
type Text struct {
	Value string
	Position
}

// Dir is the folder that the config's paths are relative to.
func (c *Config) Dir() string { return filepath.Dir(c.File) }

// Abs resolves a path that is written in the config.
func (c *Config) Abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.Dir(), path)
}

// Read reads the config in file. It fails only if the file cannot be read.
// Faults in it go to the report and the faulty values are left out, so that the
// caller can find the faults in the rest during the same run.
func Read(file string) (*Config, *Report, error) {
	content, err := readLimited(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%s does not exist; "+
			"name the config with --config, or write one with \"reconciler-gen init\" or \"reconciler-gen new\"", file)
	}
	if err != nil {
		return nil, nil, err
	}
	config, err := Default(file)
	if err != nil {
		return nil, nil, err
	}
	d := decoder{Report: &Report{file: file}}
	if root := d.document(content); root != nil {
		d.config(root, config)
	}
	if d.excess != nil { // What was read is only a part, and its faults may be the aliases' echoes.
		d.errors = []remark{*d.excess}
		config.Resources, config.Untyped, config.Controllers = nil, nil, nil
	}
	return config, d.Report, nil
}

// Default returns a config that has no keys. Only the folder of file must exist.
func Default(file string) (*Config, error) {
	abs, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(abs))
	if err != nil {
		return nil, err
	}
	return &Config{
		File:      filepath.Join(dir, filepath.Base(abs)),
		Output:    Text{Value: DefaultOutput, Position: start},
		Manifests: Text{Value: DefaultManifests, Position: start},
		Context:   true,
	}, nil
}

const maxFileSize = 1 << 20

func readLimited(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", file, maxFileSize>>20)
	}
	return content, err
}
