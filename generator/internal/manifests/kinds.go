package manifests

import (
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/loader"

	"github.com/reconcilergen/reconciler-gen/generator/internal/config"
	"github.com/reconcilergen/reconciler-gen/generator/internal/source"
	"github.com/reconcilergen/reconciler-gen/generator/internal/suggest"
)

// A kind is what one CRD is made from.
type kind struct {
	schema.GroupKind
	// at is the position of its type in the last entry that has the kind.
	at token.Position
	// types holds its Go type in each version, once the CRD is defined.
	types map[string]types.Object
	// options come from the entries of all its versions. Where two entries set an option, the first holds.
	options config.CRDOptions
}

// findKinds has the parser index the APIs' types, and returns their kinds in order.
func findKinds(parser *crd.Parser, program *source.Program, apis []API) []*kind {
	var indexed []API
	var roots []*loader.Package
	var found []schema.GroupKind
	for _, api := range apis {
		pkg := program.Package(api.Path)
		parser.NeedPackage(pkg)
		if _, ok := parser.GroupVersions[pkg]; !ok {
			continue // It is marked +kubebuilder:skip.
		}
		parser.GroupVersions[pkg] = api.GroupVersion
		indexed, roots = append(indexed, api), append(roots, pkg)
		for _, name := range api.Kinds {
			found = append(found, api.WithKind(name).GroupKind())
		}
	}
	if meta := crd.FindMetav1(roots); meta != nil {
		found = append(found, crd.FindKubeKinds(parser, meta)...)
	}
	slices.SortFunc(found, func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })

	var kinds []*kind
	for _, name := range slices.Compact(found) {
		k := &kind{GroupKind: name, types: map[string]types.Object{}}
		for _, api := range indexed {
			info := parser.LookupType(program.Package(api.Path), name.Kind)
			if api.Group == name.Group && info != nil {
				k.at = program.Fset.Position(info.RawSpec.Pos())
				k.addOptions(api.Options)
				if service, converted := api.Converted[name.Kind]; converted {
					k.options.ConversionWebhook = &service
				}
			}
		}
		if k.at.IsValid() {
			kinds = append(kinds, k)
		}
	}
	return kinds
}

func (k *kind) addOptions(options config.CRDOptions) {
	k.options = config.CRDOptions{
		MaxDescriptionLength: cmp.Or(k.options.MaxDescriptionLength, options.MaxDescriptionLength),
		ConversionWebhook:    cmp.Or(k.options.ConversionWebhook, options.ConversionWebhook),
	}
}

// define returns the kind's CRD, which is incomplete if there are faults.
func (k *kind) define(
	parser *crd.Parser, program *source.Program,
) (*apiextensionsv1.CustomResourceDefinition, source.Faults) {
	err := k.parse(parser)
	definition := new(parser.CustomResourceDefinitions[k.GroupKind])
	if err == nil {
		err = k.checkIdentity(definition)
	}
	faults := drainErrors(program)
	for i := range faults {
		faults[i].Position = cmp.Or(faults[i].Position, k.at)
	}
	if err != nil {
		faults.Addf(k.at, "the CRD of %s: %v", k.Kind, err)
	}
	if len(faults) > 0 {
		return definition, faults
	}

	crd.FixTopLevelMetadata(*definition)
	if k.options.MaxDescriptionLength != nil {
		for _, version := range definition.Spec.Versions {
			crd.EditSchema(version.Schema.OpenAPIV3Schema, wholeCharacters{})
		}
	}
	if webhook := k.options.ConversionWebhook; webhook != nil && k.converts() {
		definition.Spec.Conversion = conversionBy(*webhook)
	}
	return definition, nil
}

// parse has the parser make the kind's CRD. The parser records most faults in the packages instead.
func (k *kind) parse(parser *crd.Parser) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("controller-tools failed on one of its types: %v", cause)
		}
	}()
	// The parser makes a version of each type of that name and group, also in a package that is only imported.
	for pkg, version := range parser.GroupVersions {
		if version.Group == k.Group && parser.LookupType(pkg, k.Kind) != nil {
			k.types[version.Version] = pkg.Types.Scope().Lookup(k.Kind)
		}
	}
	parser.NeedCRDFor(k.GroupKind, k.options.MaxDescriptionLength)
	return nil
}

func (k *kind) checkIdentity(definition *apiextensionsv1.CustomResourceDefinition) error {
	scopes := []string{string(apiextensionsv1.NamespaceScoped), string(apiextensionsv1.ClusterScoped)}
	if scope := string(definition.Spec.Scope); !slices.Contains(scopes, scope) {
		return fmt.Errorf("unknown scope %q in +kubebuilder:resource; %s", scope, suggest.Hint(scope, scopes))
	}
	// The name is also used for a file.
	if len(validation.IsDNS1123Subdomain(definition.Name)) > 0 || !strings.Contains(k.Group, ".") {
		return fmt.Errorf("its name %q must be a lower-case plural and a group with a dot in it; "+
			"see +groupName and +kubebuilder:resource:path", definition.Name)
	}
	if len(definition.Spec.Versions) > len(k.types) {
		return errors.New("two packages declare it in one version; give one another +versionName or +groupName")
	}
	return nil
}

// converts reports whether a version of the kind is a Hub, without which controller-runtime's webhook converts nothing.
func (k *kind) converts() bool {
	for _, declared := range k.types {
		if hub, _, _ := types.LookupFieldOrMethod(declared.Type(), true, nil, "Hub"); hub != nil {
			return true
		}
	}
	return false
}

func conversionBy(service config.Service) *apiextensionsv1.CustomResourceConversion {
	reference := &apiextensionsv1.ServiceReference{
		Namespace: service.Namespace, Name: service.Name, Path: new("/convert"),
	}
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: reference},
			ConversionReviewVersions: []string{"v1"},
		},
	}
}

// wholeCharacters removes the part of a character that controller-tools leaves when it cuts a description.
type wholeCharacters struct{}

func (v wholeCharacters) Visit(s *apiextensionsv1.JSONSchemaProps) crd.SchemaVisitor {
	if s != nil {
		s.Description = strings.ToValidUTF8(s.Description, "")
	}
	return v
}
