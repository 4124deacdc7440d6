package deepcopy

import (
	gotypes "go/types"
	"slices"
	"strings"

	"k8s.io/gengo/v2/namer"
	"k8s.io/gengo/v2/types"
	"sigs.k8s.io/controller-tools/pkg/loader"
)

// converter describes the type checker's types in gengo's terms, as far as deepcopy needs.
// It holds each type by its full name.
type converter map[string]*types.Type

// declaredIn returns the types of pkg that can be given methods, sorted by name, with their comments.
func (c converter) declaredIn(pkg *loader.Package) []*types.Type {
	var declared []*types.Type
	for name, comments := range typeComments(pkg) {
		if named, ok := pkg.Types.Scope().Lookup(name).Type().(*gotypes.Named); ok && named.TypeParams() == nil {
			t := c.convert(named)
			t.CommentLines, declared = comments, append(declared, t)
		}
	}
	slices.SortFunc(declared, func(a, b *types.Type) int { return strings.Compare(a.Name.Name, b.Name.Name) })
	return declared
}

func (c converter) convert(in gotypes.Type) *types.Type {
	in = gotypes.Unalias(in)
	fullName := in.String()
	if known := c[fullName]; known != nil {
		return known
	}
	out := &types.Type{Name: types.Name{Name: fullName}, GoType: in}
	c[fullName] = out

	named, ok := in.(*gotypes.Named)
	if !ok {
		c.fill(out, in)
		return out
	}
	if pkg := named.Obj().Pkg(); pkg != nil {
		out.Name = types.Name{Package: pkg.Path(), Name: strings.TrimPrefix(fullName, pkg.Path()+".")}
	}
	switch underlying := named.Underlying(); underlying.(type) {
	case *gotypes.Basic, *gotypes.Map, *gotypes.Slice:
		out.Kind = types.Alias // gengo's word for these three
		out.Underlying = c.convert(underlying)
	default:
		c.fill(out, underlying)
	}
	out.Methods = map[string]*types.Type{}
	for method := range named.Methods() {
		if strings.HasPrefix(method.Name(), "DeepCopy") {
			out.Methods[method.Name()] = &types.Type{Kind: types.Func, Signature: c.signature(method.Signature())}
		}
	}
	return out
}

func (c converter) fill(out *types.Type, shape gotypes.Type) {
	out.Kind = types.Unsupported
	switch shape := shape.(type) {
	case *gotypes.Basic:
		if shape.Kind() == gotypes.Byte {
			out.Name = types.Byte.Name
		}
		if shape.Info()&gotypes.IsConstType != 0 {
			out.Kind = types.Builtin
		}
	case *gotypes.Struct:
		out.Kind = types.Struct
		for field := range shape.Fields() {
			out.Members = append(out.Members, types.Member{
				Name: field.Name(), Embedded: field.Embedded(), Type: c.convert(field.Type()),
			})
		}
	case *gotypes.Pointer:
		out.Kind, out.Elem = types.Pointer, c.convert(shape.Elem())
	case *gotypes.Slice:
		out.Kind, out.Elem = types.Slice, c.convert(shape.Elem())
	case *gotypes.Array:
		out.Kind, out.Elem, out.Len = types.Array, c.convert(shape.Elem()), shape.Len()
	case *gotypes.Map:
		out.Kind, out.Key, out.Elem = types.Map, c.convert(shape.Key()), c.convert(shape.Elem())
	case *gotypes.Interface:
		out.Kind = types.Interface
		if out.Name.Name == "any" {
			out.Name.Name = "interface{}" // The generator refuses it by this name.
		}
	}
}

func (c converter) signature(in *gotypes.Signature) *types.Signature {
	list := func(tuple *gotypes.Tuple) (out []*types.ParamResult) {
		for v := range tuple.Variables() {
			out = append(out, &types.ParamResult{Type: c.convert(v.Type())})
		}
		return out
	}
	return &types.Signature{
		Receiver: c.convert(in.Recv().Type()), Parameters: list(in.Params()), Results: list(in.Results()),
	}
}

// genericNamer spells instances of generic types, whose arguments gengo's namer would not qualify.
type genericNamer struct{ plain namer.Namer }

func (n genericNamer) Name(t *types.Type) string {
	if !mentionsInstance(t) {
		return n.plain.Name(t)
	}
	return gotypes.TypeString(t.GoType, func(pkg *gotypes.Package) string {
		// Naming a type of a package also imports the package.
		return strings.TrimSuffix(n.plain.Name(&types.Type{Name: types.Name{Package: pkg.Path()}}), ".")
	})
}

func mentionsInstance(t *types.Type) bool {
	if t == nil {
		return false
	}
	if named, ok := t.GoType.(*gotypes.Named); ok {
		return named.TypeArgs() != nil
	}
	return mentionsInstance(t.Key) || mentionsInstance(t.Elem)
}
