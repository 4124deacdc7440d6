package templates

import (
	"slices"

	"github.com/dave/jennifer/jen"
)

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
	optional := []method{a.observe, a.finalizerName, a.finalize, a.actions}
	bindings := []jen.Code{
		jen.Qual(bindingPath, "Observer").Call(withContext(a.observing, a.observe)),
		jen.Qual(bindingPath, "Finalizer").Call(
			jen.Id(a.finalizing.name).Dot(a.finalizerName.name), withContext(a.finalizing, a.finalize),
		),
		jen.Qual(bindingPath, "Actor").Call(a.withUntypedReader(a.actor, a.actions)),
	}
	if a.Admission {
		optional = append(optional, a.validate)
		validate := a.withUntypedReader(a.validator, a.validate)
		bindings = append(bindings, jen.Qual(bindingPath, "Validator").Call(validate))
	}
	arguments := []jen.Code{
		jen.Id(r.name),
		a.withUntypedReader(a.renderer, a.render),
		jen.Id(a.objects).Dot(listMethod),
		lookupByName(optional...),
	}
	handler := jen.Qual(bindingPath, "Bind").Custom(oneToALine("(", ")"), append(arguments, bindings...)...)

	emitDoc(f, "%s returns the controller that applies what r renders.\nr may also be a [%s], a [%s] and a [%s].",
		a.newController, a.observing.name, a.finalizing.name, a.actor.name)
	controller := jen.Qual(operatorPath, "NewController").Call(jen.Id(a.declaration), jen.Id("options"), handler)
	f.Func().Id(a.newController).
		Params(r.declaration(), jen.Id("options").Qual(operatorPath, "Options")).
		Qual(operatorPath, "Controller").
		Block(jen.Return(controller))
}

// withUntypedReader returns a func that calls m of i. In place of m's last parameter, which is the typed
// reader, it takes the runtime's reader.
func (a controllerAPI) withUntypedReader(i iface, m method) jen.Code {
	r := param{name: "r", typ: jen.Id(i.name)}
	read := param{name: "read", typ: jen.Qual(bindingPath, "Reader")}
	others := method{params: m.params[:len(m.params)-1]}
	untyped := method{params: slices.Concat([]param{r}, others.params, []param{read}), results: m.results}
	arguments := append(others.arguments(), jen.Id(a.readerImpl).Call(jen.Id(read.name)))
	return jen.Func().Add(untyped.signature()).Block(jen.Return(jen.Id(r.name).Dot(m.name).Call(arguments...)))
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

func emitDeclaration(f *jen.File, a controllerAPI) {
	fields := []jen.Code{
		jen.Id("Operator").Op(":").Lit(a.Operator),
		jen.Id("Name").Op(":").Lit(a.Name),
		jen.Id("For").Op(":").Add(a.For.kind()),
	}
	addKinds := func(name string, types []Type) {
		if len(types) > 0 {
			kinds := jen.Index().Qual(bindingPath, "Kind").Custom(oneToALine("{", "}"), each(types, Type.kind)...)
			fields = append(fields, jen.Id(name).Op(":").Add(kinds))
		}
	}
	addKinds("Owns", a.Owns)
	addKinds("Reads", a.Reads)
	addKinds("Patches", a.Patches)
	addKinds("StatusPatches", a.StatusPatches)
	addKinds("Deletes", a.Deletes)
	addKinds("Versions", a.Versions)
	if a.Admission {
		fields = append(fields, jen.Id("Admission").Op(":").True())
	}
	f.Line()
	f.Var().Id(a.declaration).Op("=").Qual(bindingPath, "Declaration").Custom(oneToALine("{", "}"), fields...)
}

func oneToALine(opening, closing string) jen.Options {
	return jen.Options{Open: opening, Close: closing, Separator: ",", Multi: true}
}
