package object

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Desired is an object of a set, ready to send. It does not change once sealed.
type Desired struct {
	ID       ID
	Resource Resource
	Policy   Policy
	Owner    types.UID
	// Controlled says that Content has a controller reference to Owner.
	Controlled bool
	// Proof is the member annotation of Content.
	Proof string
	// Delegated says that the kind has an Updater.
	Delegated bool
	// TTL is a hook Job's ttlSecondsAfterFinished, which Content withholds.
	TTL *int64
	// Typed says that the user gave the object as a Go struct.
	Typed bool
	// Content is what a create sends.
	Content *unstructured.Unstructured
	// Enforced is Content without the ignored paths: what a live object must hold.
	Enforced *unstructured.Unstructured
	// Digest is stored on the object. It does not depend on a Secret's values, so
	// nobody who can read metadata can test guesses against it.
	Digest string
	// Fingerprint is never stored, and depends on everything that is enforced.
	Fingerprint string
}

// Seal derives the fields of d that follow from its Content and Policy.
func (d *Desired) Seal() error {
	d.Enforced = d.Content
	if len(d.Policy.Ignore) > 0 {
		d.Enforced = d.Content.DeepCopy()
		for _, path := range d.Policy.Ignore {
			path.Remove(d.Enforced.Object)
		}
	}
	var err error
	if d.Fingerprint, err = hashJSON(d.Enforced.Object); err != nil {
		return err
	}
	if d.Digest = d.Fingerprint; d.ID.GroupKind() == Secret || d.Policy.Hook != "" {
		if d.Digest, err = hashJSON(d.digested()); err != nil {
			return err
		}
	}
	Annotate(d.Content, DigestAnnotation, d.Digest)
	Annotate(d.Enforced, DigestAnnotation, d.Digest)
	return nil
}

// WrittenOnce reports whether only the bookkeeping of d is kept up after its creation.
func (d *Desired) WrittenOnce() bool { return d.Policy.CreateOnly || d.Policy.Hook != "" }

// WithDigest returns a copy of d that is stored under another digest.
func (d *Desired) WithDigest(digest string) *Desired {
	other := *d
	other.Digest, other.Content = digest, d.Content.DeepCopy()
	Annotate(other.Content, DigestAnnotation, digest)
	return &other
}

// digested leaves out a Secret's values, and a hook's marks: a new version of its
// owner's API, or a new name for its manager, is no reason to run it again.
func (d *Desired) digested() map[string]any {
	content := d.Enforced.DeepCopy().Object
	if data := Map(content, "data"); d.ID.GroupKind() == Secret {
		for key := range data {
			data[key] = ""
		}
	}
	if metadata := Map(content, "metadata"); d.Policy.Hook != "" {
		delete(metadata, "ownerReferences")
		for _, field := range []string{"labels", "annotations"} {
			maps.DeleteFunc(Map(metadata, field), func(key string, _ any) bool { return Ours(key) })
		}
	}
	return content
}

func hashJSON(content map[string]any) (string, error) {
	data, err := json.Marshal(content)
	return Hash(string(data)), err
}

// Hash returns 128 bits of the SHA-256 of parts, in hex. Hashes are stored in clusters.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}
