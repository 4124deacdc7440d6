package load

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/code-generator/pkg/apidefinitions"
)

var (
	versionName  = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
	notNameChars = regexp.MustCompile(`[^a-z0-9]`)
)

// DefaultName returns the first label of the package's API group, or "core",
// followed by its version, all reduced to lower-case letters and digits.
func (p *Package) DefaultName() (string, error) {
	group, err := p.group()
	if err != nil {
		return "", err
	}
	label, _, _ := strings.Cut(group, ".")
	version := p.Name
	if folder := path.Base(p.Path); !versionName.MatchString(version) && versionName.MatchString(folder) {
		version = folder
	}
	return Squash(cmp.Or(label, "core") + version), nil
}

// Squash reduces s to lower-case letters and digits.
func Squash(s string) string { return notNameChars.ReplaceAllString(strings.ToLower(s), "") }

// group tries the ways in which packages state their API group, the most explicit first.
func (p *Package) group() (string, error) {
	for _, way := range []struct {
		clue string
		find func(*ast.File) (group string, ok bool, err error)
	}{
		{"+groupName", groupMarker},
		{"GroupName", groupConstant},
		{"GroupVersion{", groupLiteral},
	} {
		files, err := p.parse(func(_ string, source []byte) bool { return bytes.Contains(source, []byte(way.clue)) })
		if err != nil {
			return "", err
		}
		for _, file := range files {
			if group, ok, err := way.find(file); ok || err != nil {
				return group, err
			}
		}
	}
	return "", fmt.Errorf("%s has no +groupName marker and no GroupName constant", p.Path)
}

func groupMarker(file *ast.File) (string, bool, error) {
	return apidefinitions.GroupNameForPackage(commentLines(file, file.FileStart, file.FileEnd))
}

// groupConstant finds: const GroupName = "example.com".
func groupConstant(file *ast.File) (string, bool, error) {
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && spec.Names[0].Name == "GroupName" && len(spec.Values) > 0 {
			return stringLiteral(spec.Values[0])
		}
	}
	return "", false, nil
}

// groupLiteral finds: var GroupVersion = schema.GroupVersion{Group: "example.com", ...}.
func groupLiteral(file *ast.File) (string, bool, error) {
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || !strings.HasSuffix(spec.Names[0].Name, "GroupVersion") {
			continue
		}
		for node := range ast.Preorder(spec) {
			if field, ok := node.(*ast.KeyValueExpr); ok && types.ExprString(field.Key) == "Group" {
				return stringLiteral(field.Value)
			}
		}
	}
	return "", false, nil
}

func stringLiteral(expr ast.Expr) (string, bool, error) {
	literal, ok := expr.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false, nil
	}
	value, err := strconv.Unquote(literal.Value)
	return value, true, err
}
