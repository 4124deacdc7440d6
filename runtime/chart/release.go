package chart

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/inherit"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

const (
	releasePrefix = "reconciler-gen.release."
	releaseType   = wellknown.Domain + "/release"
	releaseKey    = "release"
)

// A release has the later format only if a build that reads the first would change its objects.
const (
	firstFormat  = 1
	secondFormat = 2
)

// A release is what is stored for an owner between renderings. It holds no values and no object.
type release struct {
	Format int       `json:"format"`
	Owner  types.UID `json:"owner"`

	Revision int `json:"revision"`
	// Digest is the hash of the revision's chart and values.
	Digest string `json:"digest"`
	// Install says that the revision began before the first revision was complete.
	Install bool `json:"install,omitempty"`
	// Time is when the revision began, and what templates get as the present.
	Time time.Time `json:"time"`

	// DeleteHooks says whether the revision has any.
	DeleteHooks bool `json:"deleteHooks,omitempty"`

	Generated generated.Values `json:"generated,omitempty"`
	// Chart is the hash of the chart that Generated was last matched with. It is empty
	// if the release is new or lost, or if an earlier release of this package stored it.
	Chart       string `json:"chart,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// Rotations are the hashes of the texts that the owner's [RotateAnnotation] has had.
	Rotations    []string      `json:"rotations,omitempty"`
	Replacements []replacement `json:"replacements,omitempty"`

	// FormerNames are the Secrets that held the release when the chart had other names, oldest first.
	FormerNames []string `json:"formerNames,omitempty"`

	DataHooks []apply.ID       `json:"dataHooks,omitempty"`
	Inherited *inheritance     `json:"inherited,omitempty"`
	Pins      inherit.Pins     `json:"pins,omitempty"`
	Integers  inherit.Integers `json:"integers,omitempty"`

	// lost says that the owner is installed and has no release stored.
	// renamed says that the release was stored under the chart's former name.
	lost, renamed bool
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// releaseName returns the name of the Secret that holds an owner's release.
func releaseName(chart, owner string) string {
	return releasePrefix + strings.Trim(notInAName.ReplaceAllString(strings.ToLower(chart), "-"), "-") + "." + owner
}

func decodeRelease(secret client.ObjectKey, data []byte) (*release, error) {
	rel := &release{}
	switch {
	case json.Unmarshal(data, rel) != nil: // Its error may quote a password.
		return nil, terminal.Mark(fmt.Errorf("the Secret %s: its key %q is not a release: restore it, "+
			"or delete the Secret to have the generated values read from the live objects", secret, releaseKey))
	case rel.Format != firstFormat && rel.Format != secondFormat:
		return nil, terminal.Mark(fmt.Errorf("the Secret %s: it has format %d, and this build reads formats up to %d",
			secret, rel.Format, secondFormat))
	}
	return rel, nil
}

// wasTornDown tells a release's Secret that a teardown has left from one that was restored from a backup.
func wasTornDown(secret *corev1.Secret) bool {
	return secret.Annotations[wellknown.MemberAnnotation] == "" || secret.DeletionTimestamp != nil
}

// passTo gives the release to an owner with another UID. After a teardown that owner is a new install, which
// keeps the generated values. After a restore the release goes on, much as one that is taken over from Helm.
func (rel *release) passTo(owner types.UID, tornDown bool) {
	if rel.Owner == owner {
		return
	}
	rel.Owner = owner
	if tornDown {
		rel.Revision, rel.Digest, rel.Inherited = 0, "", nil
		return
	}
	if rel.Inherited == nil {
		rel.Inherited = &inheritance{}
	}
	rel.Inherited.Revision = rel.Revision
}

// advance begins a new revision if the chart or the values are not the present revision's, or for a rotation.
func (rel *release) advance(digest string, rotates, installed bool, now time.Time) {
	if rel.Digest == digest && !rotates {
		return
	}
	rel.Revision, rel.Digest, rel.Time = rel.Revision+1, digest, now.UTC().Truncate(time.Second)
	rel.Install = !installed && rel.Inherited == nil
}

// encode keeps the idle values while there is room, since a feature
// that is switched on again may find the data that its password protects.
func (rel *release) encode() ([]byte, error) {
	rel.Format = firstFormat
	if rel.Generated.HaveSubstitutes() || len(rel.Integers) > 0 {
		rel.Format = secondFormat
	}
	data, err := json.Marshal(rel)
	if len(data) > generated.MaxSize {
		rel.Generated = maps.Clone(rel.Generated)
		maps.DeleteFunc(rel.Generated, func(_ string, value generated.Value) bool { return value.IsSpare() })
		data, err = json.Marshal(rel)
	}
	if len(data) > generated.MaxSize {
		return nil, generated.ErrTooLarge
	}
	return data, err
}

// releaseSecret is written before any object that uses what it holds, and deleted last.
func releaseSecret(key client.ObjectKey, data []byte) *unstructured.Unstructured {
	secret := stub("Secret", key.Namespace, key.Name)
	setAnnotation(secret, wellknown.FirstAnnotation, "true")
	setAnnotation(secret, wellknown.IrreplaceableAnnotation, "true")
	secret.Object["type"] = releaseType
	secret.Object["data"] = map[string]any{releaseKey: base64.StdEncoding.EncodeToString(data)}
	return secret
}
