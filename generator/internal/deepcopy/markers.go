package deepcopy

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"k8s.io/gengo/v2/types"
	"sigs.k8s.io/controller-tools/pkg/loader"
)

const (
	skipMarker       = "+k8s:deepcopy-gen=false"
	interfacesPrefix = "+k8s:deepcopy-gen:interfaces="
	runtimePath      = "k8s.io/apimachinery/pkg/runtime"
	metaPath         = "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Each matches both dialects. controller-gen takes ":=" for "=", and no value for true.
var (
	optOut = regexp.MustCompile(`^\s*\+(kubebuilder:object:generate:?|k8s:deepcopy-gen)=false\s*$`)
	optIn  = regexp.MustCompile(`^\s*\+(kubebuilder:object:generate(:?=true)?|k8s:deepcopy-gen=true)\s*$`)
	root   = regexp.MustCompile(`^\s*\+kubebuilder:object:root(:?=true)?\s*$`)
)

func marked(comments []string, marker *regexp.Regexp) bool {
	return slices.ContainsFunc(comments, func(line string) bool {
		return strings.Contains(line, "+k") && marker.MatchString(line)
	})
}

// choose returns the declared types that get methods, and marks those that are objects in
// the generator's dialect. In a package that opts out, they are the objects, the types
// that opt in, and what those hold. It reports each of kinds that would be no object.
func choose(
	pkg *loader.Package, declared []*types.Type, kinds []string, report func(*types.Type, string),
) []*types.Type {
	all := !marked(packageComments(pkg), optOut)
	needed := map[*types.Type]bool{}
	for _, t := range declared {
		embedsMeta := embeds(t, "TypeMeta") && (embeds(t, "ObjectMeta") || embeds(t, "ListMeta"))
		isObject := marked(t.CommentLines, root) || embedsMeta
		lacksMethod := isObject && t.Methods["DeepCopyObject"] == nil
		switch {
		case marked(t.CommentLines, optOut):
			isKindOrList := slices.Contains(kinds, t.Name.Name) ||
				slices.Contains(kinds, strings.TrimSuffix(t.Name.Name, "List"))
			if lacksMethod && isKindOrList {
				report(t, "a marker turns its methods off, but a kind and its list need them; "+
					"remove the marker, or write DeepCopyObject by hand")
			}
		case all, isObject, marked(t.CommentLines, optIn), marked(t.CommentLines, interfacesMarker):
			need(t, func(path string) bool { return path == pkg.PkgPath }, needed)
		}
		if lacksMethod {
			t.CommentLines = append(t.CommentLines, interfacesPrefix+runtimePath+".Object")
		}
	}
	return slices.DeleteFunc(declared, func(t *types.Type) bool { return !needed[t] })
}

// need adds t to needed, with the types that its methods copy, as long as their package is within bounds.
func need(t *types.Type, within func(pkg string) bool, needed map[*types.Type]bool) {
	if t == nil || needed[t] || t.Name.Package != "" && !within(t.Name.Package) || marked(t.CommentLines, optOut) {
		return
	}
	needed[t] = true
	if t.Methods["DeepCopyInto"] != nil || t.Methods["DeepCopy"] != nil {
		return
	}
	need(t.Underlying, within, needed)
	need(t.Elem, within, needed)
	for _, member := range t.Members {
		need(member.Type, within, needed)
	}
}

// embeds reports whether t embeds metav1's type of that name, at any depth.
func embeds(t *types.Type, meta string) bool {
	return slices.ContainsFunc(t.Members, func(m types.Member) bool {
		return m.Embedded && (m.Type.Name == types.Name{Package: metaPath, Name: meta} || embeds(m.Type, meta))
	})
}

// packageComments returns the lines above each package clause, and all comments of a file that declares nothing.
func packageComments(pkg *loader.Package) []string {
	var lines []string
	for _, file := range pkg.Syntax {
		for _, group := range file.Comments {
			if group.End() < file.Package || len(file.Decls) == 0 {
				lines = append(lines, linesOf(group)...)
			}
		}
	}
	return lines
}

// typeComments returns the comments of each defined type, by its name: the block right above
// it, and the one a blank line above that, where Kubernetes' generators also look for markers.
func typeComments(pkg *loader.Package) map[string][]string {
	comments := map[string][]string{}
	line := func(pos token.Pos) int { return pkg.Fset.PositionFor(pos, false).Line }
	for _, file := range pkg.Syntax {
		endingOn := map[int]*ast.CommentGroup{}
		for _, group := range file.Comments {
			endingOn[line(group.End())] = group
		}
		for _, decl := range file.Decls {
			group, ok := decl.(*ast.GenDecl)
			if !ok {
				continue
			}
			for _, spec := range group.Specs {
				if spec, ok := spec.(*ast.TypeSpec); ok && spec.Name.Name != "_" && !spec.Assign.IsValid() {
					top := line(spec.Pos())
					doc := endingOn[top-1]
					if doc != nil {
						top = line(doc.Pos())
					}
					comments[spec.Name.Name] = append(linesOf(endingOn[top-2]), linesOf(doc)...)
				}
			}
		}
	}
	return comments
}

func linesOf(group *ast.CommentGroup) []string { return strings.Split(group.Text(), "\n") }
