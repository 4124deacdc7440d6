package source

import (
	"context"
	"go/token"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/packages"
	"k8s.io/gengo/v2"
	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
)

// A Lister asks the go command for the packages of one program. It is not safe for concurrent use.
type Lister struct {
	env  func() (gomod.Env, error)
	list func(importPaths []string) (listing, error)
	// started holds the result of each call of list, by its joined arguments.
	started map[string]func() (listing, error)
}

type listing struct {
	env      gomod.Env
	fset     *token.FileSet
	packages []*loader.Package
}

// NewLister returns a Lister that runs the go command in dir, until ctx ends.
func NewLister(ctx context.Context, dir string, env func() (gomod.Env, error)) *Lister {
	list := func(importPaths []string) (listed listing, err error) {
		if listed.env, err = env(); err != nil {
			return listed, err
		}
		listed.fset = token.NewFileSet()
		listed.packages, err = loader.LoadRootsWithConfig(&packages.Config{
			Context: ctx,
			Dir:     dir,
			Fset:    listed.fset,
			Mode:    packages.NeedModule,
			BuildFlags: []string{
				// This flag replaces any -tags in GOFLAGS, so it must repeat those tags.
				"-tags=" + strings.Join(append(listed.env.Tags(), gengo.StdBuildTag), ","),
				// The loader asks for cgo's output, which doubles the time and declares no API type.
				"-compiled=false",
			},
		}, importPaths...)
		return listed, err
	}
	return &Lister{env: env, started: map[string]func() (listing, error){}, list: list}
}

// Prefetch starts the go command for a request that [Lister.List] will probably get.
// That command is most of a run in which nothing has changed.
func (l *Lister) Prefetch(request Request) {
	list := l.listing(request)
	go func() {
		// With this flag, two go commands at once could fail over each other's edits of go.mod.
		if env, err := l.env(); err == nil && !strings.Contains(env.GOFLAGS, "-mod=mod") {
			_, _ = list() // List reports the error.
		}
	}()
}

func (l *Lister) listing(request Request) func() (listing, error) {
	importPaths := slices.Clone(request.Roots)
	for _, name := range request.Types {
		importPaths = append(importPaths, name.Package)
	}
	slices.Sort(importPaths)
	importPaths = slices.Compact(importPaths)

	key := strings.Join(importPaths, " ")
	if l.started[key] == nil {
		l.started[key] = sync.OnceValues(func() (listing, error) { return l.list(importPaths) })
	}
	return l.started[key]
}
