package templates

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"
)

// A Controller is a declared controller: a kind, and the kinds that it owns and reads.
//
// Its renderer always takes a context, which the reader needs. Only the renderer's
// Finalize method follows [Package.OmitContext], so that it is the same as a loop's.
type Controller struct {
	// Operator is the field manager, and the name of the lease.
	Operator string
	// Name shows in logs and metrics, and differs among the controllers of an
	// operator. The default is the kind in lower case.
	Name string
	// For is one of the kinds of the [Package].
	For Type
	// The lists may overlap. None has a type twice.
	Owns, Reads []Type
	// Patches, StatusPatches and Deletes are what the controller's actions may change.
	Patches, StatusPatches, Deletes []Type
	// Admission says that the controller answers admission reviews of its kind.
	Admission bool
	// Versions are the other versions of For, if the operator converts between them.
	Versions []Type
}

// controllerAPI describes what is generated for one controller.
type controllerAPI struct {
	Controller
	// inputs are the types that the reader gets: those owned, then those only read.
	inputs []namedType

	render, observe, finalizerName, finalize, actions, validate method
	reader, renderer, observing, finalizing, actor, validator   iface

	objects, rendererFunc, newController, newReader, readerImpl, declaration string
}

func (p Package) describeController(c Controller) controllerAPI {
	expand := strings.NewReplacer("{Kind}", string(c.For.Kind)).Replace
	loop := p.describe(c.For.Kind)
	a := controllerAPI{
		Controller:    c,
		inputs:        nameTypes(c.inputTypes()),
		finalizerName: loop.finalizerName,
		finalize:      loop.finalize,
		objects:       expand("{Kind}Objects"),
		rendererFunc:  expand("{Kind}RendererFunc"),
		newController: expand("New{Kind}Controller"),
		newReader:     expand("NewInMemory{Kind}Reader"),
		readerImpl:    expand("readerOf{Kind}"),
		declaration:   expand("declarationOf{Kind}"),
	}
	a.Name = cmp.Or(c.Name, strings.ToLower(string(c.For.Kind)))
	obj := param{name: "obj", typ: c.For.pointer()}

	a.reader = iface{
		name: expand("{Kind}Reader"),
		doc: expand("gets and lists the objects that a {Kind}'s dependents are made from. A key or a list with\n" +
			"no namespace is in the {Kind}'s. The {Kind} is rendered again when what it read changes."),
	}
	for _, input := range a.inputs {
		a.reader.methods = append(a.reader.methods, input.getMethod(), input.listMethod())
	}

	a.render = method{
		name:    expand("Render{Kind}"),
		params:  []param{ctxParam, obj, {name: "read", typ: jen.Qual(p.ctrlPath(), a.reader.name)}},
		results: []jen.Code{jen.Qual(p.ctrlPath(), a.objects), jen.Error()},
	}
	a.renderer = iface{
		name: expand("{Kind}Renderer"),
		doc: expand("returns all that must exist for a {Kind}; what it no longer returns is pruned.\n" +
			"After an error nothing is written or pruned. It must have no side effects, since it is\n" +
			"called for several objects at once, and by the commands render and plan."),
		methods: []method{a.render},
	}

	a.observe = method{
		name:    expand("Observe{Kind}"),
		params:  []param{ctxParam, obj, {name: "result", typ: jen.Qual(applyPath, "Result")}},
		results: errorOnly,
	}
	a.observing = iface{
		name:    expand("{Kind}ObservingRenderer"),
		doc:     "also sets status from the result of applying its objects, be that a failure.",
		embeds:  []iface{a.renderer},
		methods: []method{a.observe},
	}
	a.finalizing = iface{
		name:    expand("{Kind}FinalizingRenderer"),
		doc:     "also " + loop.finalizer.doc,
		embeds:  []iface{a.renderer},
		methods: loop.finalizer.methods,
	}

	a.actions = method{
		name:    expand("{Kind}Actions"),
		params:  a.render.params,
		results: []jen.Code{jen.Index().Qual(operatorPath, "Action"), jen.Error()},
	}
	a.actor = iface{
		name: expand("{Kind}Actor"),
		doc: "is what a renderer also implements to act beyond its objects. The method is called after those\n" +
			"were applied, or failed to be. It must have no side effects, apart from setting obj.Status.",
		methods: []method{a.actions},
	}

	a.validate = method{
		name:    expand("Validate{Kind}"),
		params:  slices.Insert(slices.Clone(a.render.params), 1, param{name: "old", typ: c.For.pointer()}),
		results: errorOnly,
	}
	a.validator = iface{
		name: expand("{Kind}Validator"),
		doc: expand("is what a renderer also implements to refuse a new {Kind}, or a change of its spec.\n" +
			"old is nil at a creation. The method must have no side effects."),
		methods: []method{a.validate},
	}
	return a
}

func (a controllerAPI) interfaces() []iface {
	all := []iface{a.reader, a.renderer, a.observing, a.finalizing, a.actor}
	if a.Admission {
		all = append(all, a.validator)
	}
	return all
}

// No kind has a dot in its name, so no kind's file is called the same.
func (c Controller) fileName() string { return (c.For.Kind + ".controller").fileName() }

func (p Package) controllerFile(a controllerAPI) *jen.File {
	f := p.newFile(p.ctrlName(), append(a.inputTypes(), a.Versions...)...)
	emitObjects(f, a)
	for _, i := range a.interfaces() {
		emitInterface(f, i)
	}
	emitRendererFunc(f, a)
	emitNewController(f, a)
	emitReader(f, a)
	emitDeclaration(f, a)
	return f
}
