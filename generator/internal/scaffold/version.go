package scaffold

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilergen/reconciler-gen/generator/internal/catalog"
	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/disk"
	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
	"github.com/reconcilergen/reconciler-gen/templates"
)

const storageMarker = "+kubebuilder:storageversion"

// GroupOf returns the group of the module's own kind of that name, or "" unless there is exactly one such group.
func (w Workspace) GroupOf(kind string) string {
	var groups []string
	for _, t := range w.Types {
		if string(t.Kind) == kind && !t.Untyped() && w.entryOf(t).Package.Editable {
			groups = append(groups, t.Group)
		}
	}
	if len(slices.Compact(groups)) != 1 {
		return ""
	}
	return groups[0]
}

// hasOtherVersion reports whether the kind has a Go type in the workspace, but not in the given version.
func (w Workspace) hasOtherVersion(gvk schema.GroupVersionKind) bool {
	versions := w.versionsOf(gvk.GroupKind())
	isWanted := func(t templates.Type) bool { return t.Version == gvk.Version }
	return len(versions) > 0 && !slices.ContainsFunc(versions, isWanted)
}

func (w Workspace) versionsOf(kind schema.GroupKind) []templates.Type {
	return slices.Compact(slices.DeleteFunc(slices.Clone(w.Types), func(t templates.Type) bool {
		return t.Untyped() || catalog.GroupKind(t) != kind
	}))
}

func (w Workspace) entryOf(t templates.Type) Entry {
	return w.Entries[slices.IndexFunc(w.Entries, func(e Entry) bool {
		return e.Package != nil && e.Package.Path == t.APIPath
	})]
}

// A spoke is what the templates of a new version see.
type spoke struct {
	*builder
	load.Excerpt
	Hub      *load.Package
	HubAlias string
}

// Convert returns the expression that gives a field of the variable from the type that qualifier selects.
func (spoke) Convert(field load.Field, qualifier, from string) string {
	switch value := from + "." + field.Name; {
	case field.Struct == "":
		return value
	case field.IsPointer:
		return fmt.Sprintf("(*%s%s)(%s)", qualifier, field.Struct, value)
	default:
		return fmt.Sprintf("%s%s(%s)", qualifier, field.Struct, value)
	}
}

// newVersion drafts a version of a kind that exists: a copy of the hub's types that converts
// to the hub. If the kind has a single version, that becomes the hub and stays the stored version.
func newVersion(ctx context.Context, w Workspace, gvk schema.GroupVersionKind) (Addition, error) {
	hub, isHub, err := w.hubOf(gvk.GroupKind())
	if err != nil {
		return Addition{}, err
	}
	local, err := load.New(w.Config.Dir()).Match(ctx, "./...")
	if err != nil {
		return Addition{}, err
	}
	api, err := w.place(gvk, local)
	if err != nil {
		return Addition{}, err
	}
	b := &builder{GroupVersionKind: gvk, API: api, workspace: w}
	s := spoke{builder: b, Hub: hub.Package, HubAlias: hub.Stem}
	s.Excerpt, err = hub.Package.Excerpt(gvk.Kind, hub.Stem)
	if err != nil {
		return Addition{}, fmt.Errorf("cannot copy the types of %s from %s: %w; "+
			"write the version as docs/webhooks.md says", gvk.Kind, hub.Package.Path, err)
	}

	stem := strings.ToLower(gvk.Kind)
	if !api.exists {
		b.create(filepath.Join(api.Dir, "doc.go"), "doc.go")
	}
	b.createFrom(filepath.Join(api.Dir, stem+"_types.go"), "version/types.go", s)
	b.createFrom(filepath.Join(api.Dir, stem+"_conversion.go"), "version/spoke.go", s)
	b.createFrom(filepath.Join(api.Dir, stem+"_conversion_test.go"), "version/spoke_test.go", s)
	if !isHub {
		b.createFrom(filepath.Join(hub.Package.Dir, stem+"_conversion.go"), "version/hub.go", s)
	}
	if len(w.versionsOf(gvk.GroupKind())) == 1 {
		b.errs = append(b.errs, b.markAsStored(hub.Package))
	}
	if api.entry != nil {
		b.errs = append(b.errs, b.extend(w.Config.File, yamlEntry{"resources", []resource{*api.entry}}))
	}
	b.installConversion()
	return b.finish()
}

// hubOf returns the entry of the kind's hub or, if it has none yet, of its only version.
func (w Workspace) hubOf(kind schema.GroupKind) (entry Entry, isHub bool, err error) {
	versions := w.versionsOf(kind)
	for _, t := range versions {
		entry = w.entryOf(t)
		if !entry.CRDs || !entry.Package.Editable {
			return Entry{}, false, fmt.Errorf("a new version needs the CRD of %s to be generated from this module; "+
				"see `package` and `crds` on line %d of the config", kind, entry.Resource.Package.Line)
		}
		isHub, err = entry.Package.HasMethod(kind.Kind, "Hub")
		if isHub || err != nil {
			return entry, isHub, err
		}
	}
	if len(versions) > 1 {
		return Entry{}, false, errors.New(kind.Kind + " has several versions and no hub; " +
			"first give one version the method Hub, and the others ConvertTo and ConvertFrom")
	}
	return entry, false, nil
}

// markAsStored adds the marker above the kind's type, unless the type has the marker.
func (b *builder) markAsStored(pkg *load.Package) error {
	if slices.Contains(pkg.Markers(b.Kind), storageMarker) {
		return nil
	}
	at := pkg.Position(b.Kind)
	old, err := os.ReadFile(at.Filename)
	if err != nil {
		return err
	}
	lineStart := bytes.LastIndexByte(old[:at.Offset], '\n') + 1
	marked := slices.Concat(old[:lineStart], []byte("// "+storageMarker+"\n"), old[lineStart:])
	b.addition.Changes = append(b.addition.Changes, disk.Change{Path: at.Filename, Old: old, New: marked})
	return nil
}

// installConversion has the kustomization install the Service that the kind's CRD will name.
func (b *builder) installConversion() {
	isForKind := func(c config.Controller) bool {
		name, _, _ := strings.Cut(c.For.Value, ".")
		return strings.EqualFold(name, b.Kind)
	}
	if !slices.ContainsFunc(b.workspace.Config.Controllers, isForKind) {
		b.leave("%s has no declared controller, so nothing serves its conversion. "+
			"Declare one, or serve the conversion yourself and set crds.conversionWebhook.", b.Kind)
		return
	}
	b.install(manifests.WebhookFile)
}
