package generator

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/crdcheck"
	"github.com/reconcilergen/reconciler-gen/generator/internal/deepcopy"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
	"github.com/reconcilergen/reconciler-gen/generator/internal/memo"
	"github.com/reconcilergen/reconciler-gen/generator/internal/reference"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// apiJob is the work that needs the API types themselves, and not only their names.
// It is all that the result depends on, so it is also the key in the cache.
type apiJob struct {
	Deepcopy  deepcopy.Targets
	CRDs      []manifests.API
	Manifests string
	// Reference is the path of the API's reference, or empty.
	Reference string
	// Sources is the digest of the program.
	Sources []byte
}

// prefetchAPIs guesses from the config alone what [renderAPIs] will list. A wrong guess only costs time.
func prefetchAPIs(cfg *config.Config, lister *source.Lister) {
	var request source.Request
	for _, r := range cfg.Resources {
		if path, err := importPath(cfg, r.Package.Value); err == nil && (r.Deepcopy || r.CRDs) {
			request.Roots = append(request.Roots, path)
		}
		if r.Deepcopy {
			request.Types = deepcopy.Interfaces(nil)
		}
	}
	if len(request.Roots) > 0 {
		lister.Prefetch(request)
	}
}

// renderAPIs returns the deepcopy files and the CRDs of the entries that ask for them, and the reference.
func renderAPIs(
	ctx context.Context, cfg *config.Config, entries []*entry, lister *source.Lister, cache *memo.Cache,
) (output, error) {
	job := apiJob{Deepcopy: deepcopy.Targets{}, Manifests: cfg.Abs(cfg.Manifests.Value)}
	if cfg.Reference.Value != "" {
		job.Reference = cfg.Abs(cfg.Reference.Value)
	}
	var request source.Request
	for _, e := range entries {
		if err := job.add(ctx, e, &request); err != nil {
			return output{}, err
		}
	}
	job.addConversions(cfg, entries)
	if len(request.Roots) == 0 {
		return output{}, nil
	}

	program, err := lister.List(request)
	if err != nil {
		return output{}, err
	}
	job.Sources = program.Digest()
	return memo.Do(cache, job, func() (output, error) { return job.run(cfg.Dir(), program) })
}

// add adds what an entry asks for to the job, and what that needs to the request.
func (j *apiJob) add(ctx context.Context, e *entry, request *source.Request) error {
	if e.CRDs {
		kinds, err := e.pkg.Kinds(ctx)
		if err != nil {
			return err
		}
		api := manifests.API{Path: e.pkg.Path, Options: e.CRDOptions, Converted: map[string]config.Service{}}
		for _, kind := range kinds {
			api.Kinds = append(api.Kinds, kind.Name)
		}
		if api.GroupVersion, err = e.pkg.GroupVersion(); err != nil {
			return err
		}
		j.CRDs, request.Roots = append(j.CRDs, api), append(request.Roots, api.Path)
	}
	if !e.Deepcopy {
		return nil
	}
	if others, err := e.pkg.OthersWriteDeepcopy(); others || err != nil {
		return err
	}
	kinds := j.Deepcopy[e.pkg.Path]
	for _, kind := range e.code.Kinds {
		kinds = append(kinds, string(kind))
	}
	j.Deepcopy[e.pkg.Path] = kinds
	request.Roots = append(request.Roots, e.pkg.Path)
	request.Outputs = append(request.Outputs, filepath.Join(e.pkg.Dir, load.DeepcopyFile))
	for _, file := range e.pkg.GoFiles {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		request.Types = append(request.Types, deepcopy.Interfaces(content)...)
	}
	return nil
}

// addConversions has the CRD of each kind that the operator converts name the operator's Service.
func (j *apiJob) addConversions(cfg *config.Config, entries []*entry) {
	service := config.Service{Namespace: cfg.Namespace, Name: manifests.WebhookService(cfg.Operator.Value)}
	for _, e := range entries {
		for _, c := range e.code.Controllers {
			if len(c.Versions) > 0 {
				i := slices.IndexFunc(j.CRDs, func(api manifests.API) bool { return api.Path == c.For.APIPath })
				j.CRDs[i].Converted[string(c.For.Kind)] = service
			}
		}
	}
}

// run checks the program once, and then runs both generators side by side.
func (j *apiJob) run(dir string, program *source.Program) (output, error) {
	checked := sync.OnceValue(program.Check)
	var steps []func() (output, error)
	if len(j.Deepcopy) > 0 {
		steps = append(steps, func() (output, error) {
			generator, err := deepcopy.New(dir)
			if checked() != nil || err != nil {
				return output{}, err
			}
			files, err := generator.Generate(program, j.Deepcopy)
			return output{Files: files}, err
		})
	}
	steps = append(steps, func() (output, error) {
		if err := checked(); err != nil || len(j.CRDs) == 0 {
			return output{}, err
		}
		return j.renderCRDs(program)
	})
	return together(steps...)
}

func (j *apiJob) renderCRDs(program *source.Program) (output, error) {
	crds, warnings, err := manifests.CRDs(program, j.CRDs)
	out := output{Files: map[string][]byte{}, Warnings: warnings}
	var kinds []crdcheck.Kind
	for _, crd := range crds {
		path := filepath.Join(j.Manifests, crd.FileName)
		out.Files[path] = crd.Content
		out.CRDs, kinds = append(out.CRDs, path), append(kinds, crd.Kind)
	}
	if j.Reference != "" {
		out.Files[j.Reference] = reference.Page(kinds)
	}
	return out, err
}
