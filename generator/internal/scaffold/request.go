package scaffold

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gobuffalo/flect"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilergen/reconciler-gen/generator/internal/load"
)

// The operator is named after its first kind, and that name must fit into a label.
const maxKindLength = validation.LabelValueMaxLength - len(operatorSuffix)

const operatorSuffix = "-operator"

var reservedGroup = regexp.MustCompile(`(^|\.)(k8s|kubernetes)\.io$`)

// CheckKind reports all that would keep the Go compiler or a cluster from accepting a new kind.
func CheckKind(gvk schema.GroupVersionKind) error {
	var errs []error
	fail := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }

	switch mended := flect.Pascalize(gvk.Kind); {
	case !load.IsKindName(gvk.Kind) && load.IsKindName(mended):
		fail("kind %q must be letters and digits, and begin with a capital; did you mean %q?", gvk.Kind, mended)
	case !load.IsKindName(gvk.Kind):
		fail("kind %q must be letters and digits, and begin with a capital, such as Website", gvk.Kind)
	case len(gvk.Kind) > maxKindLength:
		fail("kind %q is longer than the limit of %d characters", gvk.Kind, maxKindLength)
	case strings.HasSuffix(gvk.Kind, "List"):
		fail("kind %q ends in List, so clients would take it for a list of objects; choose another name", gvk.Kind)
	}
	switch group, version, hasVersion := strings.Cut(gvk.Group, "/"); {
	case gvk.Group == "":
		fail("--group is required: a domain of yours, such as web.example.com")
	case hasVersion:
		fail("--group %q has a version; did you mean --group %s --version %s?", gvk.Group, group, version)
	case len(validation.IsDNS1123Subdomain(group)) > 0 || !strings.Contains(group, "."):
		fail("--group %q must be a lower-case domain with a dot in it, such as web.example.com", group)
	case reservedGroup.MatchString(group):
		fail("--group %q is reserved for Kubernetes; use a domain of yours", group)
	}
	if !load.IsVersion(gvk.Version) {
		fail("--version %q must look like v1, v2beta1 or v1alpha3", gvk.Version)
	}
	return errors.Join(errs...)
}
