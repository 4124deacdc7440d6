package templates

import "github.com/dave/jennifer/jen"

// emitFuncs emits the two structs that make a reconciler out of plain functions.
func emitFuncs(f *jen.File, a api) {
	emitDoc(f, "%s makes a reconciler of functions. A nil one does nothing.", a.reconcilerFuncs)
	f.Type().Id(a.reconcilerFuncs).Struct(funcField(a.reconcile), funcField(a.reconcileDeletion))
	emitForwarder(f, a.reconcilerFuncs, a.reconcile)
	emitForwarder(f, a.reconcilerFuncs, a.reconcileDeletion)

	emitDoc(f, "%s makes a [%s] of functions. A nil one does nothing.", a.finalizerFuncs, a.finalizer.name)
	f.Type().Id(a.finalizerFuncs).Struct(jen.Id(a.reconcilerFuncs), jen.Id("Name").String(), funcField(a.finalize))
	emitDoc(f, "%s returns Name.", a.finalizerName.name)
	funcsMethod(f, a.finalizerFuncs, a.finalizerName).Block(jen.Return(jen.Id("f").Dot("Name")))
	emitForwarder(f, a.finalizerFuncs, a.finalize)
}

func emitForwarder(f *jen.File, receiver string, m method) {
	emitDoc(f, "%s calls %s.", m.name, funcFieldName(m))
	field := jen.Id("f").Dot(funcFieldName(m))
	funcsMethod(f, receiver, m).Block(
		jen.Return(jen.Qual(reconcilePath, "OrNoop").Call(field).Call(m.arguments()...)),
	)
}

func funcsMethod(f *jen.File, receiver string, m method) *jen.Statement {
	return f.Func().Params(jen.Id("f").Id(receiver)).Id(m.name).Add(m.signature())
}

func funcField(m method) jen.Code { return jen.Id(funcFieldName(m)).Func().Add(m.signature()) }

func funcFieldName(m method) string { return "On" + m.name }
