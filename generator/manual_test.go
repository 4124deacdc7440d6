package generator_test

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// TestGoBlocksOfTheManualCompile type-checks each block that names no file, among the
// declarations in testdata/manual.go.txt. Those that name a file are built by following their page.
func TestGoBlocksOfTheManualCompile(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the runtime")
	}
	frame := readDoc(t, "generator/testdata/manual.go.txt")
	imports, _, _ := strings.Cut(frame, "\n)\n")
	fset := token.NewFileSet()
	parse := func(name, text string) *ast.File {
		file, err := parser.ParseFile(fset, name, text, 0)
		if err != nil {
			t.Fatalf("%v:\n%s", err, text)
		}
		return file
	}
	declarations := parse("manual.go.txt", frame)
	config := types.Config{Importer: importerFor(t, fset, declarations)}
	for _, page := range manualPages(t) {
		for _, b := range blocks(readDoc(t, page)) {
			if b.language != "go" || b.title != "" {
				continue
			}
			code := b.text
			if !regexp.MustCompile(`(?m)^func `).MatchString(code) {
				code = "func _() {\n" + code + "}"
			}
			config.Error = func(err error) {
				if fault, _ := errors.AsType[types.Error](err); !strings.Contains(fault.Msg, "not used") {
					t.Errorf("%s: %s in:\n%s", page, fault.Msg, b.text)
				}
			}
			_, _ = config.Check("manual", fset, []*ast.File{declarations, parse(page, imports+"\n)\n"+code)}, nil) // Error has had them all.
		}
	}
}

// importerFor reads the compiled form of all that file imports.
func importerFor(t *testing.T, fset *token.FileSet, file *ast.File) types.Importer {
	arguments := []string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}
	for _, spec := range file.Imports {
		arguments = append(arguments, strings.Trim(spec.Path.Value, `"`))
	}
	exports := map[string]string{}
	for line := range strings.Lines(run(t, repositoryRoot(t), nil, "go", arguments...)) {
		name, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[name] = export
	}
	return importer.ForCompiler(fset, "gc", func(name string) (io.ReadCloser, error) { return os.Open(exports[name]) })
}

func manualPages(t *testing.T) []string {
	pages, err := fs.Glob(os.DirFS(repositoryRoot(t)), "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no page: %v", err)
	}
	return pages
}

func TestDeclarationInTheManualIsTheExamples(t *testing.T) {
	// The example has further keys between these.
	keys := regexp.MustCompile(`(?m)^\w.*\n(?: .*\n)*`).FindAllString(blocks(readDoc(t, "docs/controllers.md"))[0].text, -1)
	if len(keys) == 0 {
		t.Fatal("the page's first block has no keys")
	}
	expectIn(t, readDoc(t, "examples/website/codegen.yaml"), keys...)
}

// TestEveryShellAndYAMLBlockIsOnAPageThatIsFollowed fails for such a block that no other test would see.
func TestEveryShellAndYAMLBlockIsOnAPageThatIsFollowed(t *testing.T) {
	followed := []string{"codegen-yaml", "coming-from", "getting-started", "production", "rbac", "shipping", "stateful", "webhooks"}
	firstOnly := []string{"charts", "controllers"}
	for _, page := range manualPages(t) {
		name := strings.TrimSuffix(path.Base(page), ".md")
		for i, b := range blocks(readDoc(t, page)) {
			checked := slices.Contains(followed, name) || i == 0 && slices.Contains(firstOnly, name)
			isExcerpt := name == "acting" // The test of that page holds each of its blocks to a file.
			if !checked && !isExcerpt && (b.language == "sh" || b.language == "yaml" || b.title != "") {
				t.Errorf("%s: no test runs this block:\n%s", page, b.text)
			}
		}
	}
}

func TestChartRendererInTheManualIsTheExamples(t *testing.T) {
	for part := range strings.SplitSeq(blocks(readDoc(t, "docs/charts.md"))[1].text, "\n\n") {
		expectIn(t, readDoc(t, "examples/cache/controller/cache.go"), part)
	}
}

// The tests of package operator run the files that the page names.
func TestRecipesInTheManualAreFromTheFilesThatTheyName(t *testing.T) {
	for _, b := range blocks(readDoc(t, "docs/acting.md")) {
		expectIn(t, readDoc(t, b.title), b.text)
	}
}
