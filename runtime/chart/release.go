package chart

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/generated"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/inherit"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

const (
	releaseFormat = 1
	releasePrefix = "reconciler-gen.release."
	releaseKey    = "release"
	// maxReleaseSize is under the 1 MiB that a Secret holds.
	maxReleaseSize = 900 << 10
)

// A release is what is stored for an owner between renderings. It holds no values and no object.
type release struct {
	Format int       `json:"format"`
	Owner  types.UID `json:"owner"`

	Revision int `json:"revision"`
	// Digest is that of the revision's chart and values.
	Digest string `json:"digest"`
	// Install says that the revision began before the first one was complete.
	Install bool `json:"install,omitempty"`
	// Time is when the revision began, and what templates get as the present.
	Time time.Time `json:"time"`

	// DeleteHooks says whether the revision has any.
	DeleteHooks bool `json:"deleteHooks,omitempty"`

	Generated generated.Values `json:"generated,omitempty"`
	DataHooks []apply.ID       `json:"dataHooks,omitempty"`
	Inherited *inheritance     `json:"inherited,omitempty"`
	Pins      inherit.Pins     `json:"pins,omitempty"`
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// releaseName returns the name of the Secret that holds an owner's release.
func releaseName(chart, owner string) string {
	return releasePrefix + strings.Trim(notInAName.ReplaceAllString(strings.ToLower(chart), "-"), "-") + "." + owner
}

func decodeRelease(data []byte) (*release, error) {
	rel := &release{}
	switch {
	case json.Unmarshal(data, rel) != nil: // Its error may quote a password.
		return nil, fmt.Errorf("its key %q is not a release: restore it, or delete the Secret to have all passwords made anew", releaseKey)
	case rel.Format != releaseFormat:
		return nil, fmt.Errorf("it has format %d, and this build reads format %d", rel.Format, releaseFormat)
	}
	return rel, nil
}

// advance begins a new revision if the chart or the values are not the present one's.
func (rel *release) advance(owner types.UID, digest string, installed bool, now time.Time) {
	if rel.Owner != owner { // The owner was made again or restored, and keeps only the generated values.
		*rel = release{Format: releaseFormat, Owner: owner, Generated: rel.Generated, Pins: rel.Pins, DataHooks: rel.DataHooks}
	}
	if rel.Digest != digest {
		rel.Revision, rel.Digest, rel.Time = rel.Revision+1, digest, now.UTC().Truncate(time.Second)
		rel.Install = !installed && rel.Inherited == nil
	}
}

// encode adds the values that a rendering used. It keeps the others while there is room,
// since a feature that is switched on again may find the data that its password protects.
func (rel *release) encode(used generated.Values) ([]byte, error) {
	all := generated.Values{}
	maps.Copy(all, rel.Generated)
	maps.Copy(all, used)
	for _, rel.Generated = range []generated.Values{all, used} {
		if data, err := json.Marshal(rel); err != nil || len(data) <= maxReleaseSize {
			return data, err
		}
	}
	return nil, fmt.Errorf("the generated values are larger than the limit of %d KiB", maxReleaseSize>>10)
}

// releaseSecret is written before any object that uses what it holds, and deleted last.
func releaseSecret(namespace, name string, data []byte) *unstructured.Unstructured {
	secret := stub("Secret", namespace, name)
	secret.SetAnnotations(map[string]string{wellknown.FirstAnnotation: "true"})
	secret.Object["type"] = domain + "release"
	secret.Object["data"] = map[string]any{releaseKey: base64.StdEncoding.EncodeToString(data)}
	return secret
}
