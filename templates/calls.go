package templates

import (
	"fmt"
	"slices"

	"github.com/dave/jennifer/jen"
)

const flattenFuncName = "flatten"

func callTypeName(results int) string    { return fmt.Sprint("call", results) }
func resultsFuncName(results int) string { return fmt.Sprint("results", results) }

// emitCallSupport emits the generic code between typed mocks and untyped gomock,
// once for a package. It is not part of the runtime, so that only those who use
// mocks depend on gomock.
func emitCallSupport(f *jen.File) {
	results := []param{{name: "first", typ: jen.Id("R1")}, {name: "second", typ: jen.Id("R2")}}
	for n := range results {
		emitCallType(f, results[:n+1])
		emitResultsFunc(f, results[:n+1])
	}
	emitFlatten(f)
}

func emitCallType(f *jen.File, results []param) {
	name := callTypeName(len(results))
	typeParams := slices.Concat([]jen.Code{jen.Id("F")}, typesOf(results))
	self := jen.Op("*").Id(name).Types(typeParams...)

	emitDoc(f, "%s is an expected call of a method of type F.", name)
	// gomock.InOrder looks for an exported field of this type.
	f.Type().Id(name).Types(jen.List(typeParams...).Any()).Struct(jen.Op("*").Qual(gomockPath, "Call"))

	emitTyped := func(m method, doc string) {
		emitDoc(f, "%s %s", m.name, doc)
		m.results = []jen.Code{self}
		f.Func().Params(jen.Id("c").Add(self)).Id(m.name).Add(m.signature()).Block(
			jen.Id("c").Dot("Call").Dot(m.name).Call(m.arguments()...),
			jen.Return(jen.Id("c")),
		)
	}
	action := []param{{name: "f", typ: jen.Id("F")}}
	emitTyped(method{name: "Return", params: results}, "sets what the call returns.")
	emitTyped(method{name: "Do", params: action}, "runs f when the call is made, and ignores what f returns.")
	emitTyped(method{name: "DoAndReturn", params: action}, "runs f when the call is made, and returns what f returns.")
}

func emitResultsFunc(f *jen.File, results []param) {
	name, types := resultsFuncName(len(results)), typesOf(results)

	emitDoc(f, "%s gives a call's results their types. A nil becomes the zero value.", name)
	header := f.Func().Id(name).Types(jen.List(types...).Any()).Params(jen.Id("values").Index().Any()).Params(types...)
	header.BlockFunc(func(g *jen.Group) {
		for i, r := range results {
			g.List(jen.Id(r.name), jen.Id("_")).Op(":=").Id("values").Index(jen.Lit(i)).Assert(r.typ)
		}
		g.Return(method{params: results}.arguments()...)
	})
}

func emitFlatten(f *jen.File) {
	args, arg, variadic := jen.Id("args"), jen.Id("arg"), jen.Id("variadic")

	emitDoc(f, "%s appends variadic arguments one by one, which is how gomock matches them.", flattenFuncName)
	f.Func().Id(flattenFuncName).Types(jen.Id("T").Any()).Params(
		jen.Add(args).Index().Any(),
		jen.Add(variadic).Index().Id("T"),
	).Index().Any().Block(
		jen.For(jen.List(jen.Id("_"), arg).Op(":=").Range().Add(variadic)).Block(
			jen.Add(args).Op("=").Append(args, arg),
		),
		jen.Return(args),
	)
}

func typesOf(params []param) []jen.Code {
	return each(params, func(p param) jen.Code { return p.typ })
}
