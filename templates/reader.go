package templates

import "github.com/dave/jennifer/jen"

// getMethod describes the reader's method that gets one object of a type.
func (t namedType) getMethod() method {
	return method{
		name:    t.getter,
		params:  []param{ctxParam, {name: "key", typ: jen.Qual(clientPath, "ObjectKey")}},
		results: []jen.Code{t.pointer(), jen.Error()},
	}
}

// listMethod describes the reader's method that lists the objects of a type.
func (t namedType) listMethod() method {
	return method{
		name:    "List" + t.field,
		params:  []param{ctxParam, {name: "opts", typ: jen.Qual(clientPath, "ListOption"), variadic: true}},
		results: []jen.Code{jen.Index().Add(t.pointer()), jen.Error()},
	}
}

// emitReader emits the typed reader over the runtime's untyped one, and its constructor for tests.
func emitReader(f *jen.File, a controllerAPI) {
	emitDoc(f, "%s returns a reader for unit tests, which finds objects and nothing else.\n"+
		"An object or a key with no namespace is in owner's.", a.newReader)
	inMemory := jen.Id(a.declaration).Dot("InMemoryReader").Call(jen.Id("owner"), jen.Id("objects"))
	f.Func().Id(a.newReader).
		Params(jen.Id("owner").Add(a.For.pointer()), jen.Id("objects").Op("...").Add(objectType)).
		Id(a.reader.name).
		Block(jen.Return(jen.Id(a.readerImpl).Call(inMemory)))

	f.Line()
	f.Type().Id(a.readerImpl).Qual(bindingPath, "Reader")
	for _, input := range a.inputs {
		emitReaderMethod(f, a, input.Type, input.getMethod(), "Get")
		emitReaderMethod(f, a, input.Type, input.listMethod(), "List")
	}
}

// emitReaderMethod emits m, which forwards to the function of package binding that has the given name.
func emitReaderMethod(f *jen.File, a controllerAPI, t Type, m method, function string) {
	ctx, argument := jen.Id(m.params[0].name), jen.Id(m.params[1].name)
	reader := jen.Qual(bindingPath, "Reader").Call(jen.Id("r"))
	call := jen.Qual(bindingPath, function).Types(t.object()).Call(ctx, reader, argument)
	if t.Untyped() {
		call = jen.Qual(bindingPath, function+"Untyped").Call(ctx, reader, t.kind(), argument)
	}
	f.Line()
	f.Func().Params(jen.Id("r").Id(a.readerImpl)).Id(m.name).Add(m.signature()).Block(jen.Return(call))
}
