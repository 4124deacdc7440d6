package templates

import (
	"strings"

	"github.com/dave/jennifer/jen"
)

// api describes what is generated for one kind. The interfaces, their adapters
// and their mocks are all emitted from it, so they cannot disagree.
type api struct {
	kind Kind
	// object is the kind's struct type.
	object jen.Code

	reconcile, reconcileDeletion, finalizerName, finalize, run method
	reconciler, deletionReconciler, finalizer, loop            iface

	reconcilerFuncs, finalizerFuncs, newLoop, loopImpl string
}

var (
	ctxParam   = param{name: "ctx", typ: jen.Qual("context", "Context")}
	errorOnly  = []jen.Code{jen.Error()}
	resultType = jen.Qual(reconcilePath, "Result")
)

func (p Package) describe(kind Kind) api {
	expand := strings.NewReplacer("{Kind}", string(kind)).Replace
	handlerParams := func(subject param) []param {
		if p.OmitContext {
			return []param{subject}
		}
		return []param{ctxParam, subject}
	}
	a := api{
		kind:            kind,
		object:          jen.Qual(p.APIPath, string(kind)),
		reconcilerFuncs: expand("{Kind}ReconcilerFuncs"),
		finalizerFuncs:  expand("{Kind}FinalizerFuncs"),
		newLoop:         expand("New{Kind}ReconcileLoop"),
		loopImpl:        expand("loopOf{Kind}"),
	}
	obj := param{name: "obj", typ: jen.Op("*").Add(a.object)}

	a.reconcile = method{
		name:    expand("Reconcile{Kind}"),
		params:  handlerParams(obj),
		results: []jen.Code{resultType, jen.Error()},
	}
	a.reconciler = iface{
		name:    expand("{Kind}Reconciler"),
		doc:     expand("handles each live {Kind}. It must be idempotent; the loop stores the status that it sets."),
		methods: []method{a.reconcile},
	}

	a.reconcileDeletion = method{
		name:    expand("Reconcile{Kind}Deletion"),
		params:  handlerParams(param{name: "req", typ: jen.Qual(reconcilePath, "Request")}),
		results: errorOnly,
	}
	a.deletionReconciler = iface{
		name:    expand("{Kind}DeletionReconciler"),
		doc:     expand("hears of each {Kind} that is gone, unless the loop was down at the time."),
		methods: []method{a.reconcileDeletion},
	}

	a.finalizerName = method{name: expand("{Kind}FinalizerName"), results: []jen.Code{jen.String()}}
	a.finalize = method{name: expand("Finalize{Kind}"), params: handlerParams(obj), results: errorOnly}
	a.finalizer = iface{
		name:    expand("{Kind}Finalizer"),
		doc:     expand("holds each deleted {Kind}, by the named finalizer, until Finalize{Kind} returns nil."),
		embeds:  []iface{a.reconciler},
		methods: []method{a.finalizerName, a.finalize},
	}

	a.run = method{
		name: expand("Run{Kind}Reconciler"),
		params: []param{
			ctxParam,
			{name: "rec", typ: jen.Qual(p.ctrlPath(), a.reconciler.name)},
			{name: "predicates", typ: jen.Qual(predicatePath, "Predicate"), variadic: true},
		},
		results: errorOnly,
	}
	a.loop = iface{
		name: expand("{Kind}ReconcileLoop"),
		doc: expand("registers rec with a manager and returns; rec then runs until ctx ends.\n" +
			"It may also be a [{Kind}DeletionReconciler], a [{Kind}Finalizer] or both."),
		methods: []method{a.run},
	}
	return a
}

func (a api) interfaces() []iface {
	return []iface{a.reconciler, a.deletionReconciler, a.finalizer, a.loop}
}
