package object

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/pack"
)

// An Outline is a desired object as it is kept between passes: what a pass reads of
// one that has not changed, and enough to tell drift. It does not change once sealed.
type Outline struct {
	ID ID
	// Resource is nil for an object that cannot be in the cluster, which has only its Policy.
	Resource *Resource
	Policy   *Policy
	// Controlled says that the object has a controller reference to its owner.
	Controlled bool
	// Kept says that it must outlive its place in the set.
	Kept bool
	// Delegated says that the kind has an Updater.
	Delegated bool
	// Typed says that the user gave the object as a Go struct.
	Typed bool
	// TTL is a hook Job's ttlSecondsAfterFinished, which its content withholds.
	TTL *int64
	// Digest is stored on the object. It does not depend on a Secret's values, so
	// nobody who can read metadata can test guesses against it.
	Digest string
	// Fingerprint is never stored, and depends on everything that is enforced.
	Fingerprint string

	abridged pack.Doc // without the digest
}

// Desired is an object of a set, ready to send.
type Desired struct {
	*Outline
	Owner types.UID
	// Content is what a create sends.
	Content *unstructured.Unstructured
	// Enforced is Content without the ignored paths: what a live object must hold.
	Enforced *unstructured.Unstructured
}

// Seal completes o with content, which it takes over.
func (o *Outline) Seal(owner types.UID, content *unstructured.Unstructured, packer *pack.Packer) *Desired {
	d, data := o.with(owner, content), encode(content.Object)
	if o.Fingerprint = Hash(string(data)); d.Enforced != content {
		o.Fingerprint = Hash(string(encode(d.Enforced.Object)))
	}
	if o.Digest = o.Fingerprint; o.ID.GroupKind() == Secret || o.Policy.Hook != "" {
		o.Digest = Hash(string(encode(d.digested())))
	}
	if hasLongText(content.Object) {
		data = encode(Abridge(content).Object)
	}
	o.abridged = packer.Pack(data)
	return d.stamped()
}

// With returns the desired object, given again the content that o was sealed with.
func (o *Outline) With(owner types.UID, content *unstructured.Unstructured) *Desired {
	return o.with(owner, content).stamped()
}

// Abridged returns the desired object as [Abridge] leaves it. It must never be sent.
func (o *Outline) Abridged(owner types.UID) *Desired { return o.With(owner, Unpack(o.abridged)) }

func (o *Outline) with(owner types.UID, content *unstructured.Unstructured) *Desired {
	d := &Desired{Outline: o, Owner: owner, Content: content, Enforced: content}
	if len(o.Policy.Ignore) > 0 {
		d.Enforced = content.DeepCopy()
		for _, path := range o.Policy.Ignore {
			path.Remove(d.Enforced.Object)
		}
	}
	return d
}

func (d *Desired) stamped() *Desired {
	Annotate(d.Content, DigestAnnotation, d.Digest)
	Annotate(d.Enforced, DigestAnnotation, d.Digest)
	return d
}

// WrittenOnce reports whether only the bookkeeping of the object is kept up after its creation.
func (o *Outline) WrittenOnce() bool { return o.Policy.CreateOnly || o.Policy.Hook != "" }

// WithDigest returns a copy of d that is sent with another digest.
func (d *Desired) WithDigest(digest string) *Desired {
	other := *d
	other.Content = d.Content.DeepCopy()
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

func encode(content map[string]any) []byte {
	data, _ := json.Marshal(content) // It holds JSON's types only.
	return data
}

// Hash returns 128 bits of the SHA-256 of parts, in hex. Hashes are stored in clusters.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}
