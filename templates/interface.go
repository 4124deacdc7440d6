package templates

import (
	"fmt"
	"strings"

	"github.com/dave/jennifer/jen"
)

type iface struct {
	name string
	// doc continues a sentence that begins with the name.
	doc     string
	embeds  []iface
	methods []method
}

type method struct {
	name    string
	params  []param
	results []jen.Code
}

type param struct {
	name     string
	typ      jen.Code
	variadic bool
}

func emitInterface(f *jen.File, i iface) {
	emitDoc(f, "%s %s", i.name, i.doc)
	f.Type().Id(i.name).InterfaceFunc(func(g *jen.Group) {
		for _, embedded := range i.embeds {
			g.Id(embedded.name)
		}
		for _, m := range i.methods {
			g.Id(m.name).Add(m.signature())
		}
	})
}

// emitDoc starts a declaration: a blank line, then its comment.
func emitDoc(f *jen.File, format string, args ...any) {
	f.Line()
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		f.Comment(line)
	}
}

// methodSet includes the methods of embedded interfaces.
func (i iface) methodSet() []method {
	var set []method
	for _, embedded := range i.embeds {
		set = append(set, embedded.methodSet()...)
	}
	return append(set, i.methods...)
}

// signature is the part of a declaration that follows the method's name.
func (m method) signature() *jen.Statement {
	return jen.Params(each(m.params, param.declaration)...).Params(m.results...)
}

func (m method) arguments() []jen.Code {
	return each(m.params, func(p param) jen.Code { return jen.Id(p.name) })
}

func (p param) declaration() jen.Code {
	if p.variadic {
		return jen.Id(p.name).Op("...").Add(p.typ)
	}
	return jen.Id(p.name).Add(p.typ)
}

func each[T any](items []T, code func(T) jen.Code) []jen.Code {
	codes := make([]jen.Code, len(items))
	for i, item := range items {
		codes[i] = code(item)
	}
	return codes
}
