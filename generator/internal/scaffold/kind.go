package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/gomod"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
)

// A Starter is what a new kind does at first.
type Starter struct {
	// folder holds the templates of its types, its renderer, their test and a sample.
	folder string
	// owns and reads are the kinds of its controller.
	owns, reads []schema.GroupVersionKind
	// chart is nil unless it renders one.
	chart *Chart
}

// Workload runs an image behind a Service.
var Workload = Starter{folder: "workload", owns: []schema.GroupVersionKind{
	{Group: "apps", Version: "v1", Kind: "Deployment"}, {Version: "v1", Kind: "Service"},
}}

// An Addition is a new kind and its controller, as changes to the disk.
type Addition struct {
	// Changes creates files, and adds lines to the config and the kustomization.
	Changes []disk.Change
	// Left says what the user has to do by hand.
	Left []string
	// Warnings say what was guessed about a chart, or left out.
	Warnings []string
	// Sample is the absolute path of a manifest of the kind.
	Sample string
	// Image is the one that the manifests run. It is empty unless the changes include
	// the operator's main package, which is in the config's folder.
	Image string
	// ChartFolder is where the changes copy a chart, if they do.
	ChartFolder string
}

// builder drafts an Addition. Its exported fields are what the templates see.
type builder struct {
	schema.GroupVersionKind
	API apiPackage
	// ImportPath is the import path of the config's folder.
	ImportPath, ConfigName string
	// Ctrl is the name of the kind's generated package, and Alias the name under which API is imported.
	Ctrl, CtrlPath, Alias                                       string
	Lower, CRDFile                                              string
	CRDFromController, RoleFromController, SampleFromController string
	ControllerPackageExists                                     bool
	Operator, Namespace, LeaseRole                              string
	Chart                                                       *Chart
	Admission                                                   bool
	// Variable begins the names of the renderer's variables.
	Variable string

	workspace Workspace
	addition  Addition
	errs      []error
}

// Add drafts a kind that has passed [CheckKind] or, if the kind exists in other versions, a further version.
func Add(ctx context.Context, w Workspace, gvk schema.GroupVersionKind, starter Starter) (Addition, error) {
	switch {
	case !w.hasOtherVersion(gvk):
		return newKind(ctx, w, gvk, starter)
	case starter.chart != nil:
		return Addition{}, fmt.Errorf("%s exists, and its versions share one controller; leave out --chart", gvk.Kind)
	}
	return newVersion(ctx, w, gvk)
}

// newKind drafts a kind and its controller. With no operator in the config and no
// program beside it, the draft includes those, and the manifests that install them.
func newKind(ctx context.Context, w Workspace, gvk schema.GroupVersionKind, starter Starter) (Addition, error) {
	cfg := w.Config
	local, err := load.New(cfg.Dir()).Match(ctx, "./...")
	if err != nil {
		return Addition{}, err
	}
	b, err := newBuilder(w, gvk, local)
	if err != nil {
		return Addition{}, err
	}
	b.Chart = starter.chart
	b.Admission = b.Chart == nil && manifests.CanNameServices(b.Operator)
	if b.Chart != nil {
		b.addChart()
	}
	b.addKind(starter)
	b.addToConfig(starter)
	b.addDirective(local)
	isProgram := func(pkg *load.Package) bool { return pkg.Name == "main" || pkg.Dir == cfg.Dir() }
	if cfg.Operator.Value == "" && !slices.ContainsFunc(local, isProgram) {
		b.addProgram()
	} else {
		b.joinProgram()
	}
	return b.finish()
}

func (b *builder) finish() (Addition, error) {
	slices.SortFunc(b.addition.Changes, func(a, b disk.Change) int { return strings.Compare(a.Path, b.Path) })
	return b.addition, errors.Join(b.errs...)
}

const controllerFolder = "controller"

func newBuilder(w Workspace, gvk schema.GroupVersionKind, local []*load.Package) (*builder, error) {
	cfg := w.Config
	api, err := w.place(gvk, local)
	if err != nil {
		return nil, err
	}
	b := &builder{
		GroupVersionKind: gvk,
		API:              api,
		workspace:        w,
		ConfigName:       filepath.Base(cfg.File),
		Lower:            strings.ToLower(gvk.Kind),
	}
	b.Operator = cmp.Or(cfg.Operator.Value, b.Lower+operatorSuffix)
	b.Namespace = cmp.Or(cfg.Namespace, config.DefaultNamespace(b.Operator))
	b.LeaseRole = manifests.LeaseRole(b.Operator)
	b.CRDFile = manifests.CRDFile(gvk.Group, manifests.DefaultPlural(gvk.Kind))
	b.Ctrl, b.Alias, b.Variable = api.Stem+"ctrl", api.Stem, b.Lower[:1]+gvk.Kind[1:]
	// The renderer imports Kubernetes' own packages under such names, and an entry may be called anything.
	if slices.Contains([]string{"appsv1", "corev1", "metav1"}, api.Stem) || !strings.HasSuffix(api.Stem, gvk.Version) {
		b.Alias = "api" + gvk.Version
	}
	for _, pkg := range local {
		if pkg.Dir == cfg.Abs(controllerFolder) {
			b.ControllerPackageExists = true
			if pkg.Name != controllerFolder {
				return nil, fmt.Errorf("the renderer belongs in package %s, but %s holds package %s; move it",
					controllerFolder, disk.Display(pkg.Dir), pkg.Name)
			}
		}
	}

	b.addition.Sample = b.manifest("sample.yaml")
	if disk.Exists(b.addition.Sample) {
		b.addition.Sample = b.manifest("sample-" + b.Lower + ".yaml")
	}

	var errs [5]error
	b.ImportPath, errs[0] = gomod.ImportPath(cfg.Dir())
	b.CtrlPath, errs[1] = gomod.ImportPath(filepath.Join(cfg.Abs(cfg.Output.Value), b.Ctrl))
	b.CRDFromController, errs[2] = relative(cfg.Abs(controllerFolder), b.manifest(b.CRDFile))
	b.SampleFromController, errs[3] = relative(cfg.Abs(controllerFolder), b.addition.Sample)
	b.RoleFromController, errs[4] = relative(cfg.Abs(controllerFolder), b.manifest(manifests.RoleFile))
	return b, errors.Join(errs[:]...)
}

func (b *builder) manifest(name string) string {
	return filepath.Join(b.workspace.Config.Abs(b.workspace.Config.Manifests.Value), name)
}

func (b *builder) addKind(starter Starter) {
	if !b.API.exists {
		b.create(filepath.Join(b.API.Dir, "doc.go"), "doc.go")
	}
	b.create(filepath.Join(b.API.Dir, b.Lower+"_types.go"), starter.folder+"/types.go")
	renderer := filepath.Join(b.workspace.Config.Abs(controllerFolder), b.Lower)
	b.create(renderer+".go", starter.folder+"/renderer.go")
	b.create(renderer+"_test.go", starter.folder+"/renderer_test.go")
	b.create(b.addition.Sample, starter.folder+"/sample.yaml")
}

type controller struct {
	For       string   `yaml:"for"`
	Owns      []string `yaml:"owns,flow"`
	Reads     []string `yaml:"reads,flow,omitempty"`
	Admission bool     `yaml:"admission,omitempty"`
}

func (b *builder) addToConfig(starter Starter) {
	cfg := b.workspace.Config
	for _, c := range cfg.Controllers {
		for _, name := range slices.Concat([]config.Text{c.For}, c.Owns, c.Reads) {
			t, err := catalog.Find(name.Value, b.workspace.Types)
			if err == nil && strings.EqualFold(name.Value, b.Kind) {
				b.errs = append(b.errs, fmt.Errorf("%s:%d:%d: %s could come to mean the new kind; write %s there first",
					disk.Display(cfg.File), name.Line, name.Column, name.Value, catalog.FullName(t)))
			}
		}
	}

	kind := catalog.TypeOf(b.API.Path, b.GroupVersionKind)
	own := append(slices.Clone(b.workspace.Types), kind)
	var resources []resource
	if b.API.entry != nil {
		resources = append(resources, *b.API.entry)
	}
	for _, used := range slices.Concat(starter.owns, starter.reads) {
		if _, known := typeOf(used, own); !known {
			own = append(own, catalog.TypeOf("", used))
			resources = append(resources, b.untypedResource(used))
		}
	}
	entry := controller{
		For: catalog.ShortName(kind, own), Owns: shortNames(starter.owns, own), Reads: shortNames(starter.reads, own),
		Admission: b.Admission,
	}
	var additions []yamlEntry
	if cfg.Operator.Value == "" {
		additions = append(additions, yamlEntry{"operator", b.Operator})
	}
	if len(resources) > 0 {
		additions = append(additions, yamlEntry{"resources", resources})
	}
	b.errs = append(b.errs, b.extend(cfg.File, append(additions, yamlEntry{"controllers", []controller{entry}})...))
}

// addDirective makes "go generate" run a new config.
func (b *builder) addDirective(local []*load.Package) {
	file, content := directive(b.workspace.Config.File, local)
	if !disk.Exists(b.workspace.Config.File) && b.mayWrite(file) {
		b.addition.Changes = append(b.addition.Changes, disk.Change{Path: file, New: content})
	}
}
