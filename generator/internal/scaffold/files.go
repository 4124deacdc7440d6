package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
)

// These are text and not jennifer's code, so that they read as the user will read them.
//
//go:embed files
var files embed.FS

// create drafts a file from the template files/NAME.tmpl. It is a fault if the file exists.
func (b *builder) create(file, name string) { b.createFrom(file, name, b) }

func (b *builder) createFrom(file, name string, data any) {
	content, err := execute("files/"+name+".tmpl", data)
	if err == nil && strings.HasSuffix(file, ".go") {
		content, err = format.Source(append([]byte(b.workspace.Config.Header), content...))
	}
	b.errs = append(b.errs, err)
	b.add(file, content)
}

func (b *builder) add(file string, content []byte) {
	if disk.Exists(file) {
		b.errs = append(b.errs, fmt.Errorf("%s already exists and will not be overwritten; "+
			"move it, or choose another name", disk.Display(file)))
	}
	b.addition.Changes = append(b.addition.Changes, disk.Change{Path: file, New: content})
}

func execute(name string, data any) ([]byte, error) {
	parsed, err := template.New(path.Base(name)).Funcs(template.FuncMap{"yaml": scalar}).ParseFS(files, name)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = parsed.Execute(&content, data)
	return content.Bytes(), err
}

// scalar quotes text that YAML would take for something else, such as the kind Null.
func scalar(text string) (string, error) {
	encoded, err := encodeYAML(text)
	return strings.TrimSpace(string(encoded)), err
}

func (b *builder) leave(format string, args ...any) {
	b.addition.Left = append(b.addition.Left, fmt.Sprintf(format, args...))
}

// mayWrite is for a file that the kind can do without.
func (b *builder) mayWrite(file string) bool {
	if disk.Exists(file) {
		b.leave("%s exists and was kept; see that it suits the operator.", disk.Display(file))
		return false
	}
	return true
}

// A yamlEntry is a key of a YAML document, and its value or further items.
type yamlEntry struct {
	key   string
	value any
}

// extend adds to a YAML file. One that does not exist is taken to be a new config.
func (b *builder) extend(file string, additions ...yamlEntry) error {
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	old, err := os.ReadFile(file)
	content := old
	if errors.Is(err, fs.ErrNotExist) {
		content, err = []byte(schemaComment), nil
	}
	for _, a := range additions {
		if err == nil {
			content, err = addToYAML(content, a.key, a.value)
		}
	}
	if err != nil {
		return fmt.Errorf("adding to %s: %w", disk.Display(file), err)
	}
	b.addition.Changes = append(b.addition.Changes, disk.Change{Path: file, Old: old, New: content})
	return nil
}
