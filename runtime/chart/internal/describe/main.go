// Describe prints, as JSON, what an operator needs in order to run a chart. The command
// "reconciler-gen new" runs it in the user's module, so that the generator does not link Helm.
//
//	describe CHART [VALUES]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: describe CHART [VALUES]")
	}
	var values map[string]any
	if len(args) > 1 {
		text, err := os.ReadFile(args[1])
		if err != nil {
			return err
		}
		if err := yaml.Unmarshal(text, &values); err != nil {
			return fmt.Errorf("%s: %w", args[1], err)
		}
	}
	files := os.DirFS(args[0])
	if info, err := os.Stat(args[0]); err == nil && !info.IsDir() {
		files = oneFile{os.DirFS(filepath.Dir(args[0])), info}
	}
	found, err := describe(context.Background(), files, values)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(found)
}

var _ fs.ReadDirFS = oneFile{}

// oneFile is a folder in which only one file is listed.
type oneFile struct {
	fs.FS
	info fs.FileInfo
}

func (f oneFile) ReadDir(string) ([]fs.DirEntry, error) {
	return []fs.DirEntry{fs.FileInfoToDirEntry(f.info)}, nil
}
