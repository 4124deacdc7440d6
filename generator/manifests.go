package generator

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/install"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
)

// renderManifests completes the operator from the module's Go files, and returns its roles and webhooks.
func renderManifests(
	cfg *config.Config, module gomod.Module, operator *manifests.Operator, env func() (gomod.Env, error),
) (output, error) {
	if operator.Name == "" {
		return output{}, nil
	}
	goEnv, err := env()
	if err != nil {
		return output{}, err
	}
	files := gomod.Files(module.Dir, func(folder string) bool { return holdsAnotherOperator(cfg, folder) })
	operator.Source, err = manifests.Scan(files, goEnv.Tags())
	out := output{Files: map[string][]byte{}, Warnings: append(idleValidators(*operator), operator.Source.Warnings...)}
	if err != nil {
		return out, err
	}

	folder := cfg.Abs(cfg.Manifests.Value)
	out.Files[filepath.Join(folder, manifests.RoleFile)], err = operator.Roles("")
	if err != nil || !operator.ServesWebhooks() {
		return out, err
	}
	site := manifests.Site{Namespace: cfg.Namespace}
	out.Files[filepath.Join(folder, manifests.WebhookFile)], err = operator.Webhooks(site)
	return out, errors.Join(err, checkServiceName(cfg))
}

// renderChart returns the files of the chart that installs the operator and the generated CRDs, by absolute path.
func renderChart(cfg *config.Config, operator manifests.Operator, generated output) (map[string][]byte, error) {
	crds := map[string][]byte{}
	for _, path := range generated.CRDs {
		crds[filepath.Base(path)] = generated.Files[path]
	}
	folder := cfg.Abs(cfg.Chart.Value)
	chart, err := install.Chart(filepath.Base(folder), operator, crds)
	files := map[string][]byte{}
	for path, content := range chart {
		files[filepath.Join(folder, filepath.FromSlash(path))] = content
	}
	return files, errors.Join(err, checkServiceName(cfg))
}

// idleValidators warns of each method Validate<Kind> that nothing would call.
func idleValidators(operator manifests.Operator) source.Faults {
	var warnings source.Faults
	for kind, at := range operator.Source.Validators {
		if !slices.ContainsFunc(operator.Reviewed, func(r manifests.Reviewed) bool { return r.Kind == kind }) {
			warnings.Addf(at,
				"warning: Validate%s is never called; set `admission: true` on the controller of %[1]s", kind)
		}
	}
	return warnings
}

// checkServiceName fails if no Service can be named after the operator.
func checkServiceName(cfg *config.Config) error {
	if manifests.CanNameServices(cfg.Operator.Value) {
		return nil
	}
	return fmt.Errorf("%s:%d:%d: %s is not a valid name for the operator's Service; "+
		"choose an operator that begins with a letter, and has no dot and at most 55 characters",
		disk.Display(cfg.File), cfg.Operator.Line, cfg.Operator.Column, manifests.WebhookService(cfg.Operator.Value))
}

// holdsAnotherOperator reports whether the markers in a folder are for the role of another config.
func holdsAnotherOperator(cfg *config.Config, folder string) bool {
	if below, err := filepath.Rel(folder, cfg.Dir()); err == nil && filepath.IsLocal(below) {
		return false
	}
	other, _, err := config.Read(filepath.Join(folder, config.DefaultFile))
	return err == nil && other.Operator.Value != "" && other.Operator.Value != cfg.Operator.Value
}
