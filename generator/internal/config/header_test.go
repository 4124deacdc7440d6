package config_test

import (
	"go/format"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"strings"
	"testing"
)

const withHeader = clean + "header: header.txt\n"

func TestHeaderBecomesComments(t *testing.T) {
	for _, test := range []struct{ name, header, want string }{
		{"plain text", "Copyright Zoë\n\nAll rights.\n", "// Copyright Zoë\n//\n// All rights.\n\n"},
		{"line comments", "// Copyright\n", "// Copyright\n\n"},
		{"a block comment", "/*\nCopyright\n*/", "/*\nCopyright\n*/\n\n"},
		{"BOM and CRLF", "\ufeff// One\r\n// Two\r\n", "// One\n// Two\n\n"},
		{"UTF-16", utf16(t, "Zoë\r\n"), "// Zoë\n\n"},
		{"code after a comment", "/* a */ var x = `\"`", "// /* a */ var x = `\"`\n\n"},
		{"an open comment", "/* a\nb", "// /* a\n// b\n\n"},
		{"a placeholder", "// Copyright YEAR Example. YEAR is text.", "// Copyright Example. YEAR is text.\n\n"},
		{"blank", " \n\n", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			if cfg, faults := read(t, withHeader, test.header); faults != "" || cfg.Header != test.want {
				t.Errorf("got %q and faults %q, want %q", cfg.Header, faults, test.want)
			}
		})
	}
}

func TestHeaderThatIsNotInertTextIsRefused(t *testing.T) {
	for header, want := range map[string]string{
		"Copyright \xa9":             "the file is not UTF-8 text",
		"a\x00b":                     "the file is not UTF-8 text",
		"//go:build ignore":          `the go command would act on the line "//go:build ignore"; remove it`,
		"+build ignore":              `the go command would act on the line "// +build ignore"; remove it`,
		"/*\n//go:generate true\n*/": `the go command would act on the line "//go:generate true"; remove it`,
	} {
		if _, got := read(t, withHeader, header); got != "11:9: header: "+want {
			t.Errorf("%q: got %q, want %q", header, got, want)
		}
	}
}

func TestAnyHeaderStaysTextAndStaysFormatted(t *testing.T) {
	pieces := []string{"/*", "*/", "//", "\n", "\r", "\r\n", " ", "\t", `"`, "`", "word", "package word", ";", "var word int"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var header strings.Builder
		for range random.IntN(8) {
			header.WriteString(pieces[random.IntN(len(pieces))])
		}
		cfg, faults := read(t, withHeader, header.String())
		if faults != "" {
			t.Fatalf("%q: %s", &header, faults)
		}
		source := cfg.Header + "package p\n"
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ParseComments)
		if err != nil || file.Name.Name != "p" || file.Doc != nil {
			t.Fatalf("%q gave %q, which is not detached comments: %v", &header, cfg.Header, err)
		}
		if strings.Count(source, "word") != strings.Count(header.String(), "word") {
			t.Errorf("%q lost text: %q", &header, cfg.Header)
		}
		if formatted, _ := format.Source([]byte(source)); string(formatted) != source {
			t.Errorf("%q gave %q, which gofmt changes to %q", &header, source, formatted)
		}
	}
}
