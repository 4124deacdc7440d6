package templates

import (
	"slices"

	"github.com/dave/jennifer/jen"
)

// The names are those that mockgen -typed would choose.
func (i iface) mockName() string         { return "Mock" + i.name }
func (i iface) newMockName() string      { return "New" + i.mockName() }
func (i iface) recorderName() string     { return i.mockName() + "MockRecorder" }
func (i iface) callName(m method) string { return i.mockName() + m.name + "Call" }

// emitMock emits a mock of i, which the package called ctrlName declares.
//
// Both the mock and its recorder call the controller directly, because gomock
// finds the test's file and line by counting stack frames.
func emitMock(f *jen.File, ctrlName string, i iface) {
	mock, recorder := i.mockName(), i.recorderName()
	controller := jen.Id("ctrl").Op("*").Qual(gomockPath, "Controller")

	emitDoc(f, "%s is a mock of [%s.%s].", mock, ctrlName, i.name)
	// gomock prints a value that has an isgomock field by its type alone.
	f.Type().Id(mock).Struct(controller, jen.Id("isgomock").Struct())

	emitDoc(f, "%s returns a mock that reports to ctrl.", i.newMockName())
	f.Func().Id(i.newMockName()).Params(controller).Op("*").Id(mock).Block(
		jen.Return(jen.Op("&").Id(mock).Values(jen.Id("ctrl").Op(":").Id("ctrl"))),
	)

	emitDoc(f, "%s records the calls that a [%s] expects.", recorder, mock)
	f.Type().Id(recorder).Struct(jen.Id("mock").Op("*").Id(mock))

	emitDoc(f, "EXPECT returns the recorder of expected calls.")
	f.Func().Params(jen.Id("m").Op("*").Id(mock)).Id("EXPECT").Params().Op("*").Id(recorder).Block(
		jen.Return(jen.Op("&").Id(recorder).Values(jen.Id("m"))),
	)

	for _, m := range i.methodSet() {
		emitMockMethod(f, i, m)
		emitRecorderMethod(f, i, m)
	}
}

func emitMockMethod(f *jen.File, i iface, m method) {
	controller := jen.Id("m").Dot("ctrl")
	call := jen.Add(controller).Dot("Call").Call(jen.Id("m"), jen.Lit(m.name), untypedArguments(m))

	emitDoc(f, "%s answers as the matching expected call says.", m.name)
	f.Func().Params(jen.Id("m").Op("*").Id(i.mockName())).Id(m.name).Add(m.signature()).Block(
		jen.Add(controller).Dot("T").Dot("Helper").Call(),
		jen.Return(jen.Id(resultsFuncName(len(m.results))).Types(m.results...).Call(call)),
	)
}

func emitRecorderMethod(f *jen.File, i iface, m method) {
	mock := jen.Id("r").Dot("mock")
	methodType := jen.Qual("reflect", "TypeOf").Call(jen.Add(mock).Dot(m.name))
	record := jen.Add(mock).Dot("ctrl").Dot("RecordCallWithMethodType").
		Call(mock, jen.Lit(m.name), methodType, untypedArguments(m))
	matchers := each(m.params, func(p param) jen.Code {
		p.typ = jen.Any()
		return p.declaration()
	})

	emitDoc(f, "%s expects a call with matching arguments.", m.name)
	receiver := jen.Id("r").Op("*").Id(i.recorderName())
	f.Func().Params(receiver).Id(m.name).Params(matchers...).Op("*").Id(i.callName(m)).Block(
		jen.Add(mock).Dot("ctrl").Dot("T").Dot("Helper").Call(),
		jen.Return(jen.Op("&").Id(i.callName(m)).Values(record)),
	)

	typeArguments := slices.Concat([]jen.Code{jen.Func().Add(m.signature())}, m.results)
	emitDoc(f, "%s is a [gomock.Call] with typed Return, Do and DoAndReturn.", i.callName(m))
	f.Type().Id(i.callName(m)).Op("=").Id(callTypeName(len(m.results))).Types(typeArguments...)
}

// untypedArguments passes m's parameters on to a function that takes ...any.
func untypedArguments(m method) jen.Code {
	args := m.arguments()
	last := len(args) - 1
	if last < 0 || !m.params[last].variadic {
		return jen.List(args...)
	}
	return jen.Id(flattenFuncName).Call(jen.Index().Any().Values(args[:last]...), args[last]).Op("...")
}
