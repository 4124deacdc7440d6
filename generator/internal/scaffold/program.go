package scaffold

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/install"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
)

const kustomization = "kustomization.yaml"

func (b *builder) installation() install.Installation {
	return install.Installation{
		Name: b.Operator, Namespace: b.Namespace, Webhooks: b.Admission, RendersCharts: b.Chart != nil,
	}
}

// Image is the repository of the operator's image.
func (b *builder) Image() string { return b.installation().Image() }

func (b *builder) addProgram() {
	cfg := b.workspace.Config
	b.addition.Image = b.Image() + ":dev" // As in the kustomization.
	for _, file := range []string{cfg.Abs("main.go"), cfg.Abs("Dockerfile")} {
		if b.mayWrite(file) {
			b.create(file, "operator/"+filepath.Base(file))
		}
	}
	for _, name := range []string{"account.yaml", "deployment.yaml"} {
		if b.mayWrite(b.manifest(name)) {
			content, err := b.installation().Manifest(name)
			b.errs = append(b.errs, err)
			b.add(b.manifest(name), content)
		}
	}
	if b.mayWrite(b.manifest(kustomization)) {
		b.create(b.manifest(kustomization), "operator/"+kustomization)
	}
}

func (b *builder) joinProgram() {
	b.leave("Pass %s.New%s() to operator.Main, or call its AddToScheme and Setup on your own manager.",
		controllerFolder, b.Kind)
	if b.Chart != nil {
		b.leave("Give the operator a memory limit of at least %s and a GOMEMLIMIT below it, to render charts.",
			b.installation().MemoryLimit())
	}
	needed := []string{b.CRDFile, manifests.RoleFile}
	if b.Admission {
		needed = append(needed, manifests.WebhookFile)
	}
	b.install(needed...)
}

// install adds generated manifests to the kustomization, or else asks the user to install them.
func (b *builder) install(names ...string) {
	content, _ := os.ReadFile(b.manifest(kustomization))
	isListed := func(name string) bool { return strings.Contains(string(content), name) }
	missing := slices.DeleteFunc(slices.Clone(names), isListed)
	if slices.Contains(missing, manifests.WebhookFile) {
		b.leave("%s expects the operator's pods in the namespace %s; for another, set `namespace` in the config.",
			disk.Display(b.manifest(manifests.WebhookFile)),
			cmp.Or(b.workspace.Config.Namespace, b.Namespace))
	}
	// A kustomization that does not install the generated role does not install the operator either.
	if isListed(manifests.RoleFile) {
		if len(missing) == 0 || b.extend(b.manifest(kustomization), yamlEntry{"resources", missing}) == nil {
			return
		}
	}
	var paths []string
	for _, name := range names {
		paths = append(paths, disk.Display(b.manifest(name)))
	}
	b.leave("Install %s with your operator.", strings.Join(paths, " and "))
}
