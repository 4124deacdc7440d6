package templates

import "github.com/dave/jennifer/jen"

// emitLoop emits the constructor and the implementation of a kind's loop, which
// hand the kind's type and method names to the generic runtime.
func emitLoop(f *jen.File, a api) {
	emitDoc(f, "%s returns a loop that is known as name in logs and metrics.", a.newLoop)
	generic := jen.Qual(reconcilePath, "NewLoop").Types(a.object).Call(jen.Id("name"), jen.Id("mgr"), jen.Id("options"))
	f.Func().Id(a.newLoop).Params(
		jen.Id("name").String(),
		jen.Id("mgr").Qual(managerPath, "Manager"),
		jen.Id("options").Qual(reconcilePath, "Options"),
	).Id(a.loop.name).Block(jen.Return(jen.Parens(jen.Op("*").Id(a.loopImpl)).Call(generic)))

	loop := jen.Qual(reconcilePath, "Loop").Types(jen.Op("*").Add(a.object))
	f.Line()
	f.Type().Id(a.loopImpl).Add(loop)

	handler := jen.Qual(reconcilePath, "Bind").Call(
		jen.Id("rec"),
		jen.Line().Add(withContext(a.reconciler, a.reconcile)),
		jen.Line().Add(withContext(a.deletionReconciler, a.reconcileDeletion)),
		jen.Line().Id(a.finalizer.name).Dot(a.finalizerName.name),
		withContext(a.finalizer, a.finalize),
	)
	f.Line()
	f.Func().Params(jen.Id("l").Op("*").Id(a.loopImpl)).Id(a.run.name).Add(a.run.signature()).Block(
		jen.Return(jen.Parens(jen.Op("*").Add(loop)).Call(jen.Id("l")).
			Dot("Run").Call(jen.Id("ctx"), handler, jen.Id("predicates").Op("..."))),
	)
}

// withContext returns m as a function of its receiver, a context and its
// subject: the method expression, or a closure if m takes no context.
func withContext(i iface, m method) jen.Code {
	if m.params[0].name == ctxParam.name {
		return jen.Id(i.name).Dot(m.name)
	}
	closure := method{
		params:  []param{{name: "rec", typ: jen.Id(i.name)}, {name: "_", typ: ctxParam.typ}, m.params[0]},
		results: m.results,
	}
	return jen.Func().Add(closure.signature()).Block(jen.Return(jen.Id("rec").Dot(m.name).Call(m.arguments()...)))
}
