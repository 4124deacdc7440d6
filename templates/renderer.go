package templates

import "github.com/dave/jennifer/jen"

const (
	manifestsField = "Manifests"
	listMethod     = "list"
)

var objectType = jen.Qual(clientPath, "Object")

// emitObjects emits the struct that a renderer returns, and a method that lists what it holds.
func emitObjects(f *jen.File, a controllerAPI) {
	var fields, lists []jen.Code
	for _, owned := range a.inputs[:len(a.Owns)] {
		fields = append(fields, jen.Id(owned.field).Index().Add(owned.pointer()))
		lists = append(lists, jen.Qual(bindingPath, "AsObjects").Call(jen.Id("o").Dot(owned.field)))
	}
	fields = append(fields,
		jen.Comment(manifestsField+" are objects that were decoded. Their kinds must be among those above."),
		jen.Id(manifestsField).Index().Add(objectType),
	)
	lists = append(lists, jen.Id("o").Dot(manifestsField))

	emitDoc(f, "%s are the dependents of one %s. Nil entries are skipped.", a.objects, a.For.Kind)
	f.Type().Id(a.objects).Struct(fields...)
	f.Line()
	f.Func().Params(jen.Id("o").Id(a.objects)).Id(listMethod).Params().Index().Add(objectType).Block(
		jen.Return(jen.Qual("slices", "Concat").Custom(oneToALine("(", ")"), lists...)),
	)
}

func emitRendererFunc(f *jen.File, a controllerAPI) {
	emitDoc(f, "%s makes a [%s] of a function.", a.rendererFunc, a.renderer.name)
	f.Type().Id(a.rendererFunc).Func().Add(a.render.signature())
	emitDoc(f, "%s calls f.", a.render.name)
	funcsMethod(f, a.rendererFunc, a.render).Block(jen.Return(jen.Id("f").Call(a.render.arguments()...)))
}

// emitNewController emits the constructor, which hands the renderer's method names to the generic runtime.
func emitNewController(f *jen.File, a controllerAPI) {
	r := param{name: "r", typ: jen.Id(a.renderer.name)}
	ctx, obj := a.render.params[0], a.render.params[1]
	untyped := method{
		params:  []param{r, ctx, obj, {name: "read", typ: jen.Qual(bindingPath, "Reader")}},
		results: a.render.results,
	}
	typedReader := jen.Id(a.readerImpl).Call(jen.Id("read"))
	handler := jen.Qual(bindingPath, "Bind").Custom(oneToALine("(", ")"),
		jen.Id(r.name),
		jen.Func().Add(untyped.signature()).Block(
			jen.Return(jen.Id(r.name).Dot(a.render.name).Call(jen.Id(ctx.name), jen.Id(obj.name), typedReader)),
		),
		jen.Id(a.objects).Dot(listMethod),
		lookupByName(a.observe, a.finalizerName, a.finalize),
		jen.Qual(bindingPath, "Observer").Call(withContext(a.observing, a.observe)),
		jen.Qual(bindingPath, "Finalizer").Call(
			jen.Id(a.finalizing.name).Dot(a.finalizerName.name), withContext(a.finalizing, a.finalize),
		),
	)

	emitDoc(f, "%s returns the controller that applies what r renders.\nr may also be a [%s], a [%s] or both.",
		a.newController, a.observing.name, a.finalizing.name)
	f.Func().Id(a.newController).Params(r.declaration(), jen.Id("options").Qual(operatorPath, "Options")).Qual(operatorPath, "Controller").Block(
		jen.Return(jen.Qual(operatorPath, "NewController").Call(jen.Id(a.declaration), jen.Id("options"), handler)),
	)
}

// lookupByName returns the argument of binding.Bind that finds the optional methods.
func lookupByName(methods ...method) jen.Code {
	return jen.Func().Params(
		jen.Id("t").Qual("reflect", "Type"),
		jen.Id("found").Func().Params(jen.Qual("reflect", "Method"), jen.Bool()),
	).Block(each(methods, func(m method) jen.Code {
		return jen.Id("found").Call(jen.Id("t").Dot("MethodByName").Call(jen.Lit(m.name)))
	})...)
}

// emitReader emits the typed reader over the runtime's untyped one, and its constructor for tests.
func emitReader(f *jen.File, a controllerAPI) {
	emitDoc(f, "%s returns a reader for unit tests, which finds objects and nothing else.\nAn object or a key with no namespace is in owner's.", a.newReader)
	f.Func().Id(a.newReader).Params(jen.Id("owner").Add(a.For.pointer()), jen.Id("objects").Op("...").Add(objectType)).Id(a.reader.name).Block(
		jen.Return(jen.Id(a.readerImpl).Call(jen.Id(a.declaration).Dot("InMemoryReader").Call(jen.Id("owner"), jen.Id("objects")))),
	)

	untyped := jen.Qual(bindingPath, "Reader")
	f.Line()
	f.Type().Id(a.readerImpl).Add(untyped)
	for i, get := range a.reader.methods {
		f.Line()
		f.Func().Params(jen.Id("r").Id(a.readerImpl)).Id(get.name).Add(get.signature()).Block(
			jen.Return(jen.Qual(bindingPath, "Get").Types(a.inputs[i].object()).Call(jen.Id("ctx"), jen.Add(untyped).Call(jen.Id("r")), jen.Id("key"))),
		)
	}
}

func emitDeclaration(f *jen.File, a controllerAPI) {
	kindOf := func(t Type) jen.Code {
		return jen.Qual(bindingPath, "KindOf").Types(t.object(), t.list()).Call(jen.Lit(t.Group), jen.Lit(t.Version))
	}
	kinds := func(types []Type) jen.Code {
		return jen.Index().Qual(bindingPath, "Kind").Custom(oneToALine("{", "}"), each(types, kindOf)...)
	}
	f.Line()
	f.Var().Id(a.declaration).Op("=").Qual(bindingPath, "Declaration").Custom(oneToALine("{", "}"),
		jen.Id("Operator").Op(":").Lit(a.Operator),
		jen.Id("Name").Op(":").Lit(a.Name),
		jen.Id("For").Op(":").Add(kindOf(a.For)),
		jen.Id("Owns").Op(":").Add(kinds(a.Owns)),
		jen.Id("Reads").Op(":").Add(kinds(a.Reads)),
	)
}

func oneToALine(opening, closing string) jen.Options {
	return jen.Options{Open: opening, Close: closing, Separator: ",", Multi: true}
}
