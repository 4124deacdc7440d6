package config

import (
	"errors"
	"fmt"
	"go/build/constraint"
	"go/format"
	"go/scanner"
	"go/token"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func (d *decoder) header(file string, position Position) string {
	header, err := readHeader(file)
	if err != nil {
		d.Errorf(position, "header: %v", err)
	}
	return header
}

// Kubebuilder's header leaves the year to the tool, and our output does not depend on the date.
var yearPlaceholder = regexp.MustCompile(`(Copyright|\([cC]\)|©) YEAR\b`)

// readHeader returns the file's text as formatted Go comments and a blank line.
func readHeader(file string) (string, error) {
	content, err := readLimited(file)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil || !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\ufeff") {
		return "", errors.New("the file is not UTF-8 text")
	}
	text = strings.Trim(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	text = yearPlaceholder.ReplaceAllString(text, "$1")
	if !isComments(text) {
		text = commentOut(text)
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if constraint.IsGoBuild(line) || constraint.IsPlusBuild(line) || strings.HasPrefix(line, "//go:generate") {
			return "", fmt.Errorf("the go command would act on the line %q; remove it", line)
		}
	}

	const clause = "package p\n"
	formatted, err := format.Source([]byte(text + "\n\n" + clause))
	return strings.TrimSuffix(string(formatted), clause), err
}

func isComments(text string) bool {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), []byte(text), nil, 0)
	_, first, _ := s.Scan()
	return first == token.EOF && s.ErrorCount == 0
}

// commentOut uses line comments, which no text can end early.
func commentOut(text string) string {
	return "// " + strings.ReplaceAll(text, "\n", "\n// ")
}
