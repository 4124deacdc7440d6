package templates

import "slices"

// Clash is a pair of kinds that cannot share a generated package, such as Foo
// and FooDeletion, which both need a FooDeletionReconciler.
type Clash struct {
	First, Second Kind
	// Name is an identifier or a file name that both need.
	Name string
}

// Clashes returns at most one clash for each kind, in the order of p.Kinds.
func (p Package) Clashes() []Clash {
	var clashes []Clash
	takenBy := map[string]Kind{}
	for _, kind := range p.Kinds {
		names := p.describe(kind).names()
		for _, c := range p.Controllers {
			if c.For.Kind == kind {
				names = append(names, p.describeController(c).names()...)
			}
		}
		if i := slices.IndexFunc(names, func(name string) bool { return takenBy[name] != "" }); i >= 0 {
			clashes = append(clashes, Clash{First: takenBy[names[i]], Second: kind, Name: names[i]})
		}
		for _, name := range names {
			takenBy[name] = kind
		}
	}
	return clashes
}

// names lists what a kind declares in the package of reconcilers. A mock's names
// are an interface's name between fixed affixes, so they clash only where these do.
func (a api) names() []string {
	names := []string{a.kind.fileName(), a.reconcilerFuncs, a.finalizerFuncs, a.newLoop, a.loopImpl}
	for _, i := range a.interfaces() {
		names = append(names, i.name)
	}
	return names
}

// names lists what a controller adds to the names of its kind.
func (a controllerAPI) names() []string {
	names := []string{a.objects, a.rendererFunc, a.newController, a.newReader, a.readerImpl, a.declaration}
	for _, i := range a.interfaces() {
		names = append(names, i.name)
	}
	return names
}
