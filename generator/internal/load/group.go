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

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/code-generator/pkg/apidefinitions"
)

var (
	versionName  = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)
	notNameChars = regexp.MustCompile(`[^a-z0-9]`)
)

// IsVersion reports whether name is an API version in Kubernetes' usual form.
func IsVersion(name string) bool { return versionName.MatchString(name) }

// DefaultName returns the first label of the API group, or "core", followed
// by the version, all reduced to lower-case letters and digits.
func DefaultName(group, version string) string {
	label, _, _ := strings.Cut(group, ".")
	return Squash(cmp.Or(label, "core") + version)
}

// DefaultName returns the [DefaultName] of the package's group, and of the version that it is named after.
func (p *Package) DefaultName() (string, error) {
	group, err := p.group()
	if err != nil {
		return "", err
	}
	return DefaultName(group, p.versionByName()), nil
}

// Squash reduces s to lower-case letters and digits.
func Squash(s string) string { return notNameChars.ReplaceAllString(strings.ToLower(s), "") }

// GroupVersion returns the API group and version of the package's kinds.
func (p *Package) GroupVersion() (schema.GroupVersion, error) {
	group, err := p.group()
	if err != nil {
		return schema.GroupVersion{}, err
	}
	version, stated, err := p.stated(way{"+versionName", versionMarker})
	if !stated && err == nil && !versionName.MatchString(p.Name) {
		version, _, err = p.stated(way{"GroupVersion{", groupVersionField("Version")})
	}
	return schema.GroupVersion{Group: group, Version: cmp.Or(version, p.versionByName())}, err
}

func (p *Package) versionByName() string {
	if folder := path.Base(p.Path); !versionName.MatchString(p.Name) && versionName.MatchString(folder) {
		return folder
	}
	return p.Name
}

func (p *Package) group() (string, error) {
	group, ok, err := p.stated(way{"+groupName", groupMarker}, way{"GroupName", groupConstant},
		way{"GroupVersion{", groupVersionField("Group")})
	if !ok && err == nil {
		err = fmt.Errorf("%s has no +groupName marker and no GroupName constant", p.Path)
	}
	return group, err
}

// A way is one in which packages state a value. Only files that hold the clue are searched.
type way struct {
	clue string
	find func(*ast.File) (value string, ok bool, err error)
}

// stated returns what the first of the ways finds.
func (p *Package) stated(ways ...way) (value string, ok bool, err error) {
	for _, way := range ways {
		files, err := p.parse(func(_ string, source []byte) bool { return bytes.Contains(source, []byte(way.clue)) })
		if err != nil {
			return "", false, err
		}
		for _, file := range files {
			if value, ok, err := way.find(file); ok || err != nil {
				return value, ok, err
			}
		}
	}
	return "", false, nil
}

func groupMarker(file *ast.File) (string, bool, error) {
	return apidefinitions.GroupNameForPackage(lines(file.Comments))
}

func versionMarker(file *ast.File) (string, bool, error) {
	for _, line := range lines(file.Comments) {
		if version, ok := strings.CutPrefix(strings.TrimSpace(line), "+versionName="); ok {
			return strings.Trim(version, `"`), true, nil
		}
	}
	return "", false, nil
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

// groupVersionField finds a field of: var GroupVersion = schema.GroupVersion{Group: "example.com", Version: "v1"}.
func groupVersionField(name string) func(*ast.File) (string, bool, error) {
	return func(file *ast.File) (string, bool, error) {
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || !strings.HasSuffix(spec.Names[0].Name, "GroupVersion") {
				continue
			}
			for node := range ast.Preorder(spec) {
				if field, ok := node.(*ast.KeyValueExpr); ok && types.ExprString(field.Key) == name {
					return stringLiteral(field.Value)
				}
			}
		}
		return "", false, nil
	}
}

func stringLiteral(expr ast.Expr) (string, bool, error) {
	literal, ok := expr.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false, nil
	}
	value, err := strconv.Unquote(literal.Value)
	return value, true, err
}
