package generator

import (
	"path/filepath"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
)

// renderRoles returns the roles of the config's operator, if it names one.
func renderRoles(
	cfg *config.Config, module gomod.Module, controllers []manifests.Controller, env func() (gomod.Env, error),
) (output, error) {
	if cfg.Operator.Value == "" {
		return output{}, nil
	}
	goEnv, err := env()
	if err != nil {
		return output{}, err
	}
	files := gomod.Files(module.Dir, func(folder string) bool { return holdsAnotherOperator(cfg, folder) })
	marked, warnings, err := manifests.MarkedRules(files, goEnv.Tags())
	if err != nil {
		return output{Warnings: warnings}, err
	}
	content, err := manifests.Roles(cfg.Operator.Value, controllers, marked)
	return output{
		Files:    map[string][]byte{filepath.Join(cfg.Abs(cfg.Manifests.Value), manifests.RoleFile): content},
		Warnings: warnings,
	}, err
}

// holdsAnotherOperator reports whether the markers in a folder are for the role of another config.
func holdsAnotherOperator(cfg *config.Config, folder string) bool {
	if below, err := filepath.Rel(folder, cfg.Dir()); err == nil && filepath.IsLocal(below) {
		return false
	}
	other, _, err := config.Read(filepath.Join(folder, config.DefaultFile))
	return err == nil && other.Operator.Value != "" && other.Operator.Value != cfg.Operator.Value
}
